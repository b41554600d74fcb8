/*
 * A share's ResourceClaim and another kube-scheduler's, on a device that has room for one of them.
 *
 * Checked: their pods never run together.
 *
 * Each option of a loop is one API call or one decision, and any time may pass between two. The
 * other scheduler's watch may be late without limit, so it may choose the device at any moment, and
 * after a conflict it writes the same choice again. The webhook is that of any replica, with a
 * watch of its own. If it cannot be reached the write fails, as with allocationFailurePolicy: Fail.
 * Leaders are in fencing.pml; here an attempt may be given up at any step, as after a crash.
 *
 * -DNO_<GUARD> takes one rule out of the protocol, and each gives a counter-example.
 */

/* The API server. */
bit share;     /* Allot's claim is allocated. */
bit theirs;    /* The other claim is allocated. */
bit finalizer; /* On the other claim. */
bit our_pod, their_pod;

/* Versions are only compared, so these stand for them. */
bit written_since_share; /* The other claim has been, since the share was allocated. */
bit their_copy_current;  /* The other scheduler has its claim's newest version, */
bit their_copy_later;    /* and that copy is newer than the share. */

/* Watches. Events come in order, so one that has reached a version shows all before it. */
bit leader_sees_theirs, leader_sees_finalizer, webhook_sees_share;

inline write_their_claim() {
  written_since_share = 1;
  their_copy_current = 0
}

inline leader_catches_up() {
  leader_sees_theirs = theirs;
  leader_sees_finalizer = finalizer && !written_since_share
}

active proctype allot() {
  byte step;
end:
  do
  :: d_step { step == 0 && !share && !leader_sees_theirs ->
       share = 1; written_since_share = 0; their_copy_later = 0; step = 1 }
  :: d_step { step == 1 ->
#ifndef NO_CATCH_UP
       leader_catches_up();
#endif
       step = 2 }
#ifndef NO_WAIT
  /* Takes the finalizer off, on condition that the claim has not changed, and reads it again. */
  :: d_step { step == 2 && leader_sees_finalizer && !leader_sees_theirs ->
       if
       :: !written_since_share -> finalizer = 0; write_their_claim()
       :: else
       fi;
       leader_catches_up() }
  :: d_step { step == 2 && !(leader_sees_finalizer && !leader_sees_theirs) -> step = 3 }
#else
  :: d_step { step == 2 -> step = 3 }
#endif
#ifndef NO_RECHECK
  :: d_step { step == 3 && !leader_sees_theirs -> step = 4 }
#else
  :: d_step { step == 3 -> step = 4 }
#endif
  :: d_step { step == 4 -> our_pod = 1; assert(!their_pod); step = 0 }
  :: d_step { step != 0 -> step = 0 }
  /* The claim of a pod that is fenced, or has ended. */
  :: d_step { step == 0 && share -> our_pod = 0; share = 0 }
  od
}

active proctype kube_scheduler() {
  byte step;
end:
  do
  /* The finalizer's write, or the read that finds it there. */
  :: d_step { step == 0 && !theirs ->
       if
       :: !finalizer -> finalizer = 1; write_their_claim()
       :: else
       fi;
       their_copy_current = 1; their_copy_later = written_since_share; step = 1 }
  :: d_step { step == 1 ->
#ifndef NO_WEBHOOK_CATCH_UP
       if
       :: their_copy_later -> webhook_sees_share = share
       :: else
       fi;
#endif
#ifndef NO_WEBHOOK
       step = (webhook_sees_share -> 0 : 2)
#else
       step = 2
#endif
     }
  :: d_step { step == 2 ->
       if
       :: their_copy_current -> theirs = 1; write_their_claim(); step = 3
       :: else -> step = 0
       fi }
  :: d_step { step == 3 -> their_pod = 1; assert(!our_pod); step = 0 }
  :: d_step { step != 0 -> step = 0 }
  /* Its pod ends, and the controller frees the claim and then takes the finalizer off. */
  :: d_step { step == 0 && theirs -> their_pod = 0; theirs = 0; write_their_claim() }
  :: d_step { step == 0 && !theirs && finalizer -> finalizer = 0; write_their_claim() }
  od
}

active proctype watches() {
end:
  do
  :: d_step { leader_catches_up() }
  :: d_step { webhook_sees_share = share }
  od
}
