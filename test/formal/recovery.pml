/*
 * P10: a node with two GPUs, on the first of which a pod of group OLD runs. Its reservation may be
 * lost at any time, and any number of times.
 *
 * Checked: the pod's GPU goes to no other group; Allot deletes no reservation that is known to hold
 * it; no group loses its reservation to another; a reservation is opened only for the group that it
 * was checked for; and no bind of whole GPUs that began while the GPU was unheld succeeds.
 *
 * As in reservation.pml, each option of a loop is one API call, any time may pass between two, and a
 * process may forget its work after any. The Lease is left out, so the processes may belong to
 * different leaders. That a probe finds the GPU in the end is the simulation's to check.
 *
 * -DNO_<GUARD> takes one rule out of the protocol, and each gives a counter-example.
 */

#define SLOTS 2
#define LOST_GPU 1
#define OLD 0
#define FRESH 1 /* The group that a probe is made with, and that a new pod may join. */

/* A version is the set of processes that hold the newest one; see reservation.pml. So is a UID. */
#define ME (1 << _pid)
#define CURRENT(n) (res[n].holders & ME)
#define SAME(n) (res[n].knowers & ME)
#define HOLD(n) res[n].holders = res[n].holders | ME; res[n].knowers = res[n].knowers | ME
#define DROP(n) res[n].holders = res[n].holders & ~ME; res[n].knowers = res[n].knowers & ~ME

typedef Reservation {
  byte gpu; /* Zero if there is no such reservation. */
  bit group;
  bit reported;
  bit open;
  bit joined; /* A pod of FRESH is bound onto it. */
  byte holders;
  byte knowers
}
Reservation res[SLOTS];

bit running = 1; /* The pod of OLD. */
bit cached_held = 1; /* It starts just after a loss, of which no cache knows. */

#define TAKEN(g) (res[0].gpu == g || res[1].gpu == g)
#define GUARDS(n) (running && res[n].reported && res[n].gpu == LOST_GPU)
#define HELD (!running || GUARDS(0) || GUARDS(1))

/* The GPU has been unheld ever since the whole-GPU binder raised its flag. */
bit unheld_throughout;

inline remove(n) {
  res[n].gpu = 0;
  res[n].group = OLD;
  res[n].reported = 0;
  res[n].open = 0;
  res[n].joined = 0;
  res[n].holders = 0;
  res[n].knowers = 0
}

inline pick(n) {
  if
  :: n = 0
  :: n = 1
  fi
}

/* The kubelet, reboots, users and the watch. Probes come from here too: making one is always safe. */
active proctype World() {
  byte n;
  do
  :: atomic {
       pick(n);
       if
       :: !res[n].gpu && !TAKEN(1) -> res[n].gpu = 1; res[n].group = FRESH
       :: !res[n].gpu && !TAKEN(2) -> res[n].gpu = 2; res[n].group = FRESH
       :: res[n].gpu && !res[n].reported -> res[n].reported = 1; res[n].holders = 0
       :: res[n].gpu -> remove(n)
       :: res[n].open && res[n].group == FRESH -> assert(!GUARDS(n)); res[n].joined = 1
       :: running = 0
       :: cached_held = HELD
       fi;
       unheld_throughout = unheld_throughout && !HELD;
       n = 0
     }
  od
}

/* Gives a probe to the lost group. */
active proctype Adopter() {
  byte n;
  do
  :: atomic {
       pick(n);
       if
#ifdef NO_ADOPT_SAME_GPU
       :: running && res[n].reported && res[n].group == FRESH && !res[n].open -> HOLD(n)
#else
       :: GUARDS(n) && res[n].group == FRESH && !res[n].open -> HOLD(n)
#endif
       :: else -> n = 0; goto again
       fi
     }
     atomic {
       if
#ifdef NO_ADOPT_VERSION
       :: SAME(n) ->
#else
       :: CURRENT(n) ->
#endif
          assert(!res[n].joined && res[n].gpu == LOST_GPU);
          res[n].group = OLD;
          res[n].holders = 0
       :: skip
       fi;
       DROP(n);
       n = 0
     }
again: skip
  od
}

active proctype Opener() {
  byte n;
  bit checked_for;
  do
  :: atomic {
       pick(n);
       if
#ifdef NO_OPEN_UNUSED
       :: res[n].reported && !res[n].open ->
#else
       :: res[n].reported && !res[n].open && (res[n].group == OLD || !GUARDS(n)) ->
#endif
          checked_for = res[n].group;
          HOLD(n)
       :: else -> n = 0; goto again
       fi
     }
     atomic {
       if
#ifdef NO_OPEN_LABEL
       :: SAME(n) ->
#else
       :: SAME(n) && res[n].group == checked_for && !res[n].open ->
#endif
          assert(res[n].group == checked_for);
          res[n].open = 1;
          res[n].holders = 0
       :: skip
       fi;
       DROP(n);
       n = 0;
       checked_for = 0
     }
again: skip
  od
}

/* Cleans up what its cache took for an idle probe: a mark, the barrier, and a conditional delete. */
active proctype Retirer() {
  byte n;
  do
  :: atomic { pick(n); res[n].holders = (res[n].gpu -> ME : 0) }
     atomic {
       if
#ifndef NO_RETIRE_BLOCKER
       :: res[n].group == FRESH && GUARDS(n) -> DROP(n)
#endif
#ifndef NO_RETIRE_GROUP
       :: res[n].group == OLD -> DROP(n)
#endif
       :: else
       fi
     }
     atomic {
       if
       :: CURRENT(n) -> assert(!GUARDS(n)); remove(n)
       :: DROP(n)
       fi;
       n = 0
     }
  od
}

/* Binds a pod of whole GPUs: the flag, a read that is no older than the flag, and the Binding. */
active proctype WholeBinder() {
  bit clear;
  do
  :: atomic { cached_held -> unheld_throughout = !HELD }
#ifdef NO_WHOLE_READ
     clear = cached_held;
#else
     clear = HELD;
#endif
     atomic { assert(!clear || !unheld_throughout); clear = 0; unheld_throughout = 0 }
  od
}
