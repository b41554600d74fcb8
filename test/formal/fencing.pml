/*
 * Leader fencing: replicas take the Lease from each other and bind pods onto one GPU.
 *
 * Checked: the GPU is never overfilled.
 *
 * Each option of a loop is one API call or one decision. Any time may pass between two of them, and
 * a replica is not told that it has lost the Lease, so an old leader may wake at any step and carry
 * on. A Binding may commit at any time after it was sent, whether or not its sender still exists.
 *
 * -DNO_<GUARD> takes one rule out of the protocol, and each gives a counter-example.
 */

#ifndef REPLICAS
#define REPLICAS 2
#endif
#ifndef ROOM
#define ROOM 1 /* How many pods the GPU has room for. */
#endif
#define PODS 3

/* As in reservation.pml, an object has the set of processes that hold its newest version.
 * Terms, crashes and retries are not bounded. */
#define ME (1 << _pid)
#define CURRENT(object) (object.holders & ME)
#define HOLD(object) object.holders = object.holders | ME
#define DROP(object) object.holders = object.holders & ~ME

typedef Pod {
  bit attempt; /* Has the attempt annotation. */
  bit tried;   /* Has been refused or woken, or is of a kind that always needs the annotation. */
  bit sent;    /* A Binding is on its way and can still commit. */
  bit bound;
  bit gone;
  byte holders
}
Pod pod[PODS];
#define PENDING(p) (!pod[p].bound && !pod[p].gone)
#ifdef NO_UNTRIED_FENCE
#define NEEDS_FENCE(p) pod[p].attempt
#else
#define NEEDS_FENCE(p) (pod[p].attempt || !pod[p].tried)
#endif

/* ME of the replica that took it last. A replica ends all its attempts before it takes the Lease
 * again, so this stands for a term. An attempt that outlives its term acts like another replica. */
byte lease;

/* Where a pod stands in one replica's ledger. */
#define Free 0
#define Annotate 1 /* Booked. */
#define Confirm 2
#define Bind 3
#define Sent 4
#define Read 5 /* Rolling back, or inherited from an earlier term. */
#define Fence 6
#define Counted 7 /* Seen bound. */

#define TAKES_ROOM(p) (entry[p] != Free && !unbooked[p])
#define BOOKED (TAKES_ROOM(0) + TAKES_ROOM(1) + TAKES_ROOM(2))
#define SETTLED(p) (entry[p] == Free || entry[p] == Counted)
#define BINDING(p) (entry[p] >= Annotate && entry[p] <= Sent)

/* Any write to a pod voids the Bindings that carry its older versions. */
inline wrote_pod(n) {
  pod[n].holders = 0;
#ifndef NO_BINDING_VERSION
  pod[n].sent = 0
#endif
}

/* What a new leader makes of one pod in its LIST. An attempt does not say which GPU it is for, so
 * it cannot be booked and has to be fenced. */
inline inherit(n) {
  if
#ifndef NO_COUNT_BOUND
  :: pod[n].bound -> entry[n] = Counted
#endif
#ifndef NO_TAKEOVER_FENCE
  :: PENDING(n) && NEEDS_FENCE(n) -> entry[n] = Fence; unbooked[n] = 1; HOLD(pod[n])
#endif
  :: else
  fi
}

inline list() {
  inherit(0);
  inherit(1);
  inherit(2)
}

/* A pod with no annotation to take off is given one that makes it tried. */
inline remove_attempt(n) {
  pod[n].tried = pod[n].tried || !pod[n].attempt;
  pod[n].attempt = 0;
  wrote_pod(n)
}

inline forget(n) {
  entry[n] = Free;
  unbooked[n] = 0;
  held[n] = 0;
  DROP(pod[n])
}

#ifdef NO_ANNOTATE_BEFORE_LEASE
#define FIRST Confirm
#define AFTER_CONFIRM Annotate
#define AFTER_ANNOTATE Bind
#else
#define FIRST Annotate
#define AFTER_ANNOTATE Confirm
#define AFTER_CONFIRM Bind
#endif

/* A pod's next step. The pods of one replica proceed independently. */
inline advance(n) {
  if
  /* Check for room and book it. The cache that shows the pod pending may be stale. */
  :: role == Leading && entry[n] == Free && BOOKED < ROOM -> entry[n] = FIRST; held[n] = 1

  /* Steps 1 and 2 may be taken on a mere hold, which can lapse with no fence. */
  :: held[n] -> forget(n)

  /* 1. Write the attempt annotation, with the version of a read that showed the pod unbound. */
  :: entry[n] == Annotate && PENDING(n) ->
     pod[n].attempt = 1;
     wrote_pod(n);
     HOLD(pod[n]);
     entry[n] = AFTER_ANNOTATE

  /* Or only note the version of a pod that is untried. A stale one would bind nothing. */
#ifdef NO_UNTRIED_CHECK
  :: entry[n] == Annotate && PENDING(n) -> HOLD(pod[n]); entry[n] = AFTER_ANNOTATE
#else
  :: entry[n] == Annotate && PENDING(n) && !pod[n].tried -> HOLD(pod[n]); entry[n] = AFTER_ANNOTATE
#endif

  /* 2. GET the Lease and confirm the term. */
#ifdef NO_LEASE_CHECK
  :: entry[n] == Confirm -> entry[n] = AFTER_CONFIRM
#else
  :: entry[n] == Confirm && lease == ME -> entry[n] = AFTER_CONFIRM
#endif

  /* 3. Send the Binding, with the version from step 1. Its BindRequest has made the hold a booking. */
  :: entry[n] == Bind ->
#ifndef NO_REQUEST_BEFORE_BINDING
     held[n] = 0;
#endif
#ifdef NO_BINDING_VERSION
     pod[n].sent = PENDING(n);
#else
     pod[n].sent = pod[n].sent || CURRENT(pod[n]);
#endif
     DROP(pod[n]);
     entry[n] = Sent

  /* After a 409 or a lost reply, start again at step 1. */
  :: BINDING(n) -> DROP(pod[n]); entry[n] = FIRST
#ifdef NO_RESTART_AFTER_CONFLICT
  :: entry[n] == Sent && PENDING(n) -> HOLD(pod[n]); entry[n] = Bind
#endif

  /* Or give up. The attempt ends here, before the fence begins, and the room stays booked. */
  :: BINDING(n) ->
     DROP(pod[n]);
     held[n] = 0;
#ifdef NO_FENCE_BEFORE_FREE
     entry[n] = Free
#else
     entry[n] = Read
#endif
#ifdef NO_STOP_BEFORE_FENCE
     /* Another task fences the pod and frees its room while the attempt goes on. */
  :: BINDING(n) && PENDING(n) -> remove_attempt(n); unbooked[n] = 1
#endif

  /* GET the pod. Unbound, tried and without the annotation, it is fenced already. */
  :: entry[n] == Read && pod[n].bound -> entry[n] = Counted; unbooked[n] = 0
  :: entry[n] == Read && PENDING(n) && NEEDS_FENCE(n) -> HOLD(pod[n]); entry[n] = Fence
  :: entry[n] == Read && PENDING(n) && !NEEDS_FENCE(n) -> forget(n)
#ifdef NO_FRESH_READ
  :: entry[n] == Read -> forget(n) /* A cache may still show the pod as it was created. */
#endif

  /* Remove the annotation, with the version that was read. After a 409 or a lost reply, read. */
#ifdef NO_FENCE_VERSION
  :: entry[n] == Fence -> remove_attempt(n); forget(n)
#else
  :: entry[n] == Fence && CURRENT(pod[n]) ->
     remove_attempt(n);
     if
     :: forget(n)
     :: entry[n] = Read
     fi
#endif
#ifdef NO_READ_AFTER_CONFLICT
  :: entry[n] == Fence && !CURRENT(pod[n]) -> forget(n)
#endif
  :: entry[n] == Fence -> DROP(pod[n]); entry[n] = Read

  :: entry[n] != Free && pod[n].gone -> forget(n)
  :: else
  fi
}

mtype = { Standby, Listing, Recovering, Leading };

active [REPLICAS] proctype replica() {
  mtype role = Standby;
  byte entry[PODS], p;
  bit unbooked[PODS]; /* Still has steps to take, but takes up no room. */
  bit held[PODS];
  do
  /* Take the Lease. No clock is trusted, so it may seem to have expired at any time. */
#ifdef NO_LIST_AFTER_LEASE
  :: d_step { role == Standby -> list(); role = Listing } /* A standby's warm cache. */
  :: d_step { role == Listing -> lease = ME; role = Recovering }
#else
  :: d_step { role == Standby -> lease = ME; role = Listing }
  :: d_step { role == Listing -> list(); role = Recovering }
#endif

  /* Decide nothing until every inherited attempt is fenced or counted. */
#ifdef NO_WAIT_FOR_FENCES
  :: d_step { role == Recovering -> role = Leading }
#else
  :: d_step { role == Recovering && SETTLED(0) && SETTLED(1) && SETTLED(2) -> role = Leading }
#endif

  :: atomic { role == Recovering || role == Leading -> select(p : 0 .. 2); advance(p); p = 0 }

  /* Crash, or notice that the Lease is lost. */
  :: d_step { role != Standby -> forget(0); forget(1); forget(2); role = Standby }
  od
}

active proctype cluster() {
  byte p;
  do
  :: atomic {
       select(p : 0 .. 2);
       if
       :: pod[p].sent -> pod[p].bound = 1; pod[p].sent = 0; pod[p].tried = 1; wrote_pod(p)
       /* Someone else writes: a status update, say. One pod may become untried, which stands for being new. */
       :: PENDING(p) -> pod[p].tried = 1; wrote_pod(p)
       :: PENDING(p) && p == 0 -> pod[p].tried = 0; wrote_pod(p)
       :: !pod[p].gone -> /* It finishes or is deleted. */
          pod[p].gone = 1; pod[p].bound = 0; pod[p].sent = 0; pod[p].attempt = 0; pod[p].tried = 1; wrote_pod(p)
       :: else
       fi;
       p = 0
     }
  od
}

#define USED (pod[0].bound + pod[1].bound + pod[2].bound)

active proctype observer() {
  do
  :: d_step { assert(USED <= ROOM) }

  /* These states must occur, or the runner fails. Spin reports nothing unreached in a d_step. */
  :: atomic { USED == ROOM && pod[2].gone -> printf("full, and a pod has left\n") }
  :: atomic { pod[0].attempt && USED == ROOM && PENDING(0) -> printf("an attempt is too late\n") }
  od
}
