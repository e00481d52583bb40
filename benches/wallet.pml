/* fixtures/sketches/systems/wallet.py by hand: N transfers round a ring of three wallets, with one crash and one
 * duplicate. Uncommitted writes are invisible, so they are folded into the commit, and a statement that would wait
 * is simply not enabled. Each statement is one transition, with its jump, and no dead value is kept.
 * -DBUG reads the balance before it takes the locks.
 *
 *   spin -DN=8 -a wallet.pml
 *   gcc -O2 -DSAFETY -DMEMLIM=20000 -w -o pan pan.c && ./pan -n -w26 */

#define IS_DUPLICATE (_pid == N)
#define ID (IS_DUPLICATE -> duplicate_of : _pid)
#define SOURCE (ID % 3)
#define TARGET ((ID + 1) % 3)
#define BIT(n) (1 << (n))
#define FIRST BIT((SOURCE < TARGET -> SOURCE : TARGET))
#define SECOND BIT((SOURCE < TARGET -> TARGET : SOURCE))

byte balance[3] = 10;
/* One bit for each transfer: its row is committed, or an open transaction has inserted it. */
short transferred, inserted;
byte locked, duplicate_of;
bit crashes_left = 1;
/* Scratch space, 0 between steps, with 100 added so that a byte holds it. The parallel search allows no `hidden`. */
byte expected[3], n;

#define RELEASE(wallets) inserted = inserted & ~BIT(ID); locked = locked & ~(wallets); enough = 0
#define FINISH duplicate_of = (IS_DUPLICATE -> 0 : duplicate_of); goto end_done
#define CRASH(wallets) atomic { \
    crashes_left -> crashes_left = 0; RELEASE(wallets); \
    if :: IS_DUPLICATE -> FINISH :: else -> goto end_start fi }
#define LOCK(wallet) d_step { !(locked & wallet) -> locked = locked | wallet }

inline check_properties() {
  assert(balance[0] + balance[1] + balance[2] == 30);
  expected[0] = 110; expected[1] = 110; expected[2] = 110;
  for (n : 0 .. N - 1) {
    if
    :: transferred & BIT(n) -> expected[n % 3] = expected[n % 3] - 7; expected[(n + 1) % 3] = expected[(n + 1) % 3] + 7
    :: else
    fi
  }
  assert(balance[0] + 100 == expected[0] && balance[1] + 100 == expected[1] && balance[2] + 100 == expected[2]);
  expected[0] = 0; expected[1] = 0; expected[2] = 0; n = 0
}

inline insert() {
  if
  :: transferred & BIT(ID) -> FINISH
  :: else -> inserted = inserted | BIT(ID)
  fi
}

#define DUPLICATE(id) atomic { id < N && IS_DUPLICATE && !(inserted & BIT(id)) -> duplicate_of = id; insert() }

/* The last process is the duplicate, of any transfer, and need never start. */
active [N + 1] proctype attempt() {
  bit enough;
end_start:
  if
  :: atomic { !IS_DUPLICATE && !(inserted & BIT(ID)) -> insert() }
  :: DUPLICATE(0) :: DUPLICATE(1) :: DUPLICATE(2) :: DUPLICATE(3) :: DUPLICATE(4) :: DUPLICATE(5)
  :: DUPLICATE(6) :: DUPLICATE(7) :: DUPLICATE(8) :: DUPLICATE(9) :: DUPLICATE(10) :: DUPLICATE(11)
  fi;
#ifdef BUG
  if :: enough = (balance[SOURCE] >= 7) :: CRASH(0) fi;
#endif
  if :: LOCK(FIRST) :: CRASH(0) fi;
  if :: LOCK(SECOND) :: CRASH(FIRST) fi;
#ifndef BUG
  if :: enough = (balance[SOURCE] >= 7) :: CRASH(FIRST | SECOND) fi;
#endif
  if
  :: atomic {
       d_step {
         if
         :: enough -> assert(balance[SOURCE] >= 7);
                      balance[SOURCE] = balance[SOURCE] - 7; balance[TARGET] = balance[TARGET] + 7;
                      transferred = transferred | BIT(ID)
         :: else
         fi;
         check_properties();
         RELEASE(FIRST | SECOND)
       };
       /* A crash after the commit is retried too. */
       if
       :: crashes_left && !IS_DUPLICATE -> crashes_left = 0; goto end_start
       :: FINISH
       fi
     }
  :: CRASH(FIRST | SECOND)
  fi;
  /* A process that died would be one more state. */
end_done:
  false
}
