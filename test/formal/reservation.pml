/*
 * One GPU group: its reservation, its pods, two binders and two reconcilers.
 *
 * Checked: Allot never deletes the reservation under a bound, live pod; no Binding onto it commits
 * afterwards; and the group's pods are on one physical GPU, even if an outsider deletes it.
 *
 * Each option of a loop is one API call. Any time may pass between two calls, so every reply is
 * stale by the time it is used, and a call may commit long after it was sent. A process may forget
 * its work after any call: that is a crash, a lost reply or a time-out. The Lease is left out, so
 * all four act at once; fencing.pml covers it.
 *
 * -DNO_<GUARD> takes one rule out of the protocol, and each gives a counter-example.
 */

#define PODS 2
#define NO_GPU 0 /* The node's GPUs are 1 and 2. */

/* To save time, the second binder serves only pod 0 and the second reconciler never opens.
 * -DFULL lifts both limits. */
#ifdef FULL
#define UNLIMITED true
#else
#define UNLIMITED (_pid % 2 == 0)
#endif

/*
 * A resourceVersion is only ever compared with the newest one. So in place of a counter, an object
 * has the set of processes that hold its newest version, and a write empties that set. The state
 * space is then finite with no bound on retries, crashes, pods or reservations. Versions are never
 * reused, so a version precondition implies the UID precondition.
 */
#define ME (1 << _pid)
#define CURRENT(object) (object.holders & ME)
#define HOLD(object) object.holders = object.holders | ME
#define DROP(object) object.holders = object.holders & ~ME

typedef Pod {
  /* Has the group label and the attempt annotation. An unbound pod with the label alone is skipped
   * by everyone, like one with neither. */
  bit flagged;
  byte gpu;  /* The UUID it is bound with. */
  byte sent; /* The UUID in a Binding that is on its way and can still commit. */
  byte holders
}
Pod pod[PODS];
#define BOUND(p) (pod[p].gpu != NO_GPU)

typedef Reservation {
  bit exists;
  bit terminating;
  bit open;
  bit draining; /* Apart from `open`: clearing the mark never opens a reservation. */
  byte gpu;
  byte holders;
  byte knowers /* The processes that hold its UID. */
}
Reservation res;
#define LIVE (res.exists && !res.terminating)

/* An outsider has deleted a reservation, and none has been opened since. */
bit lost;

mtype = { Idle, Flag, Get, Clear, Snapshot, Fence };

/* Any write to a pod voids the Bindings that carry its older versions. */
inline wrote_pod(n) {
  pod[n].holders = 0;
#ifndef NO_BINDING_VERSION
  pod[n].sent = NO_GPU
#endif
}

inline unflag(n) {
  pod[n].flagged = 0;
  wrote_pod(n)
}

inline drop_versions() {
  DROP(res);
  DROP(pod[0]);
  DROP(pod[1])
}

/* ---- Binder ---- */

inline binder_reset() {
  step = Idle;
  p = 0;
  uuid = NO_GPU;
  drop_versions()
}

/* 1. Flag the pod. The patch carries the version of a read that showed the pod unbound, so it
 *    commits only while that is still true. */
inline flag() {
  pod[p].flagged = 1;
  wrote_pod(p);
  HOLD(pod[p])
}

/* 3. Send the Binding, with the version from step 1. It may commit at any later time, which covers
 *    a pause before it is sent. After a 409 the binder starts again. */
inline bind() {
  if
#if defined(NO_FLAG_BEFORE_GET)
  :: true -> step = Flag
#elif defined(NO_BINDING_VERSION)
  :: !BOUND(p) -> pod[p].sent = uuid; binder_reset()
#else
  :: CURRENT(pod[p]) -> pod[p].sent = uuid; binder_reset()
#endif
#ifdef NO_RESTART_AFTER_CONFLICT
  :: else -> step = Flag
#else
  :: else -> binder_reset()
#endif
  fi
}

active [2] proctype binder() {
  mtype step = Idle;
  byte p, uuid;
  do
  /* 0. The cache shows an open reservation. It may be stale, so this can happen at any time. */
  :: atomic {
       step == Idle ->
       if
       :: p = 0
       :: UNLIMITED -> p = 1
       fi;
       if
#ifdef NO_FLAG_BEFORE_GET
       :: !BOUND(p) -> step = Get
#else
       :: !BOUND(p) -> flag(); step = Get
#endif
#ifdef NO_FLAG_FOR_THIS_GROUP
       :: !BOUND(p) -> HOLD(pod[p]); step = Get /* A head start, made for a hold on another GPU. */
#endif
       :: else -> p = 0
       fi
     }
#if defined(NO_FLAG_BEFORE_GET) || defined(NO_RESTART_AFTER_CONFLICT)
  /* Steps 1 and 3 with no GET between them. */
  :: d_step { step == Flag && !BOUND(p) -> flag(); pod[p].sent = uuid; binder_reset() }
#endif

  /* 2. GET the reservation. One that is closed, terminating or gone leaves only starting over. */
  :: atomic {
       step == Get && res.open && res.gpu != NO_GPU &&
#ifdef NO_TERMINATING_CHECK
       res.exists ->
#else
       LIVE ->
#endif
#ifdef NO_UUID_FROM_GET
       select(uuid : 1 .. 2); /* A cache may show any earlier reservation of this name. */
#else
       uuid = res.gpu;
#endif
       if
#ifndef NO_CLEAR_MARK
       :: res.draining -> HOLD(res); step = Clear
#endif
       :: else -> bind()
       fi
     }

  /*    Clear the mark, on the version just read. After a 409, GET again. */
  :: d_step {
       step == Clear ->
       if
#ifdef NO_CLEAR_VERSION
       :: res.exists ->
#else
       :: CURRENT(res) ->
#endif
          res.draining = 0; res.holders = 0; bind()
       :: else ->
#ifdef NO_GET_AFTER_CONFLICT
          bind()
#else
          uuid = NO_GPU; step = Get
#endif
       fi
     }

  :: d_step { step != Idle -> binder_reset() }
  od
}

/* Writes that take a pod out of the group: a rollback, a new leader's fence, or step 1 for another
 * group. Each carries the version of a read that showed the pod unbound. */
#ifdef NO_UNFLAG_VERSION
#define MAY_UNFLAG(p) pod[p].flagged
#else
#define MAY_UNFLAG(p) (pod[p].flagged && !BOUND(p))
#endif

active proctype undo() {
  do
  :: d_step { MAY_UNFLAG(0) -> unflag(0) }
  :: d_step { MAY_UNFLAG(1) -> unflag(1) }

  /* Cleanup clears its mark when it finds the group in use. That needs no precondition and may
   * happen at any time: at worst it voids another's DELETE. */
  :: d_step { res.draining -> res.draining = 0; res.holders = 0 }
  od
}

/* ---- Reservation reconciler ---- */

inline reconciler_reset() {
  step = Idle;
  opening = 0;
  to_fence[0] = 0;
  to_fence[1] = 0;
  res.knowers = res.knowers & ~ME;
  uuid = NO_GPU;
  drop_versions()
}

/* What a snapshot shows of one pod: a reason to stop, a pod to fence, or nothing. */
inline look_at(n) {
  if
  :: pod[n].flagged && BOUND(n) ->
#ifdef NO_OPEN_UUID_CHECK
     stop = stop || !opening
#elif defined(NO_CLEANUP_MEMBER_CHECK)
     stop = stop || (opening && pod[n].gpu != uuid)
#else
     stop = stop || !opening || pod[n].gpu != uuid
#endif
#if defined(NO_OPEN_FENCE)
  :: pod[n].flagged && !BOUND(n) && !opening ->
#elif defined(NO_CLEANUP_FENCE)
  :: pod[n].flagged && !BOUND(n) && opening ->
#else
  :: pod[n].flagged && !BOUND(n) ->
#endif
     to_fence[n] = 1; HOLD(pod[n])
  :: else
  fi
}

inline fence(n) {
  to_fence[n] = 0;
  if
  :: CURRENT(pod[n]) -> unflag(n)
#if defined(NO_OPEN_STOP_ON_CONFLICT)
  :: !CURRENT(pod[n]) && opening
#elif defined(NO_CLEANUP_STOP_ON_CONFLICT)
  :: !CURRENT(pod[n]) && !opening
#endif
  :: else -> reconciler_reset()
  fi
}

#define FENCED (step == Fence && !to_fence[0] && !to_fence[1])

/* Opening and cleanup have one shape: read the reservation, take a snapshot of the pods that is at
 * least as new, and fence the unbound members. Cleanup then writes on that version, opening on that UID. */
active [2] proctype reconciler() {
  mtype step = Idle;
  bit opening, stop, to_fence[PODS];
  byte uuid;
  do
  /* The name is fixed, so there is at most one. */
  :: d_step {
       step == Idle && !res.exists ->
       res.exists = 1;
#ifdef NO_BORN_CLOSED
       res.open = 1
#endif
     }

  /* Opening starts from a version that carries the UUID. */
  :: d_step {
       step == Idle && UNLIMITED && LIVE && !res.open && res.gpu != NO_GPU ->
       opening = 1; uuid = res.gpu; res.knowers = res.knowers | ME; step = Snapshot
     }

  /* Cleanup starts with the mark. A stale cache may suggest it at any time. */
  :: d_step {
       step == Idle && LIVE ->
#ifndef NO_MARK
       res.draining = 1;
       res.holders = 0;
#endif
       HOLD(res);
       step = Snapshot
     }

  :: d_step {
       step == Snapshot ->
       look_at(0);
       look_at(1);
       uuid = NO_GPU;
       if
       :: !stop -> step = Fence
       :: else -> reconciler_reset()
       fi;
       stop = 0
     }
  /* A cache that has not caught up with the held version may show the group as it began: empty. */
#if defined(NO_OPEN_FRESH_SNAPSHOT)
  :: d_step { step == Snapshot && opening -> step = Fence }
#elif defined(NO_CLEANUP_FRESH_SNAPSHOT)
  :: d_step { step == Snapshot && !opening -> step = Fence }
#endif

  :: d_step { step == Fence && to_fence[0] -> fence(0) }
  :: d_step { step == Fence && to_fence[1] -> fence(1) }

  :: d_step {
       FENCED && opening &&
#ifdef NO_OPEN_UID
       LIVE && res.gpu != NO_GPU ->
#else
       (res.knowers & ME) ->
#endif
       res.open = 1; res.holders = 0; lost = lost && res.terminating;
       reconciler_reset()
     }

  :: d_step {
       FENCED && !opening &&
#ifdef NO_DELETE_VERSION
       LIVE ->
#else
       CURRENT(res) ->
#endif
       assert(!BOUND(0) && !BOUND(1));
       res.terminating = 1; res.holders = 0;
       reconciler_reset()
     }

  :: d_step { step != Idle -> reconciler_reset() }
  od
}

/* ---- The cluster ---- */

inline commit_binding(n) {
  pod[n].gpu = pod[n].sent;
  pod[n].sent = NO_GPU;
  wrote_pod(n)
}

/* A pod that has finished or is gone counts for nothing, so a new pod takes its place. */
inline replace_pod(n) {
  pod[n].gpu = NO_GPU;
  pod[n].sent = NO_GPU;
  unflag(n)
}

active proctype cluster() {
  do
  :: d_step { pod[0].sent != NO_GPU -> commit_binding(0) }
  :: d_step { pod[1].sent != NO_GPU -> commit_binding(1) }
  :: d_step { replace_pod(0) }
  :: d_step { replace_pod(1) }

  /* Someone else writes: a status update, say. */
  :: d_step { pod[0].holders || pod[0].sent -> wrote_pod(0) }
  :: d_step { pod[1].holders || pod[1].sent -> wrote_pod(1) }
  :: d_step { res.holders -> res.holders = 0 }

  /* The kubelet gives the reservation any GPU. */
  :: atomic { LIVE && res.gpu == NO_GPU -> if :: res.gpu = 1 :: res.gpu = 2 fi; res.holders = 0 }

  /* An outsider deletes the reservation, or it fails. */
  :: d_step { LIVE -> res.terminating = 1; res.holders = 0; lost = 1 }

  :: d_step {
       res.terminating ->
       res.exists = 0; res.terminating = 0; res.open = 0; res.draining = 0;
       res.gpu = NO_GPU; res.holders = 0; res.knowers = 0
     }
  od
}

/* ---- What must hold, and what must be reached ---- */

#define RESERVED(p) (!BOUND(p) || (LIVE && pod[p].gpu == res.gpu))
#define ONE_GPU (!BOUND(0) || !BOUND(1) || pod[0].gpu == pod[1].gpu)

active proctype observer() {
  do
  :: d_step { assert(ONE_GPU); assert(lost || (RESERVED(0) && RESERVED(1))) }

  /* These states must occur, or the runner fails. Spin reports nothing unreached in a d_step. */
  :: atomic { BOUND(0) && BOUND(1) -> printf("two pods share the GPU\n") }
  :: atomic { res.terminating && !lost -> printf("cleanup has deleted a reservation\n") }
  :: atomic { res.draining && pod[0].sent -> printf("a Binding races with cleanup\n") }
  :: atomic { !res.exists && pod[0].sent -> printf("a Binding outlives its reservation\n") }
  :: atomic {
       BOUND(0) && res.gpu != NO_GPU && res.gpu != pod[0].gpu ->
       printf("a replacement has got the wrong GPU\n")
     }
  od
}
