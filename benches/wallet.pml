/* fixtures/sketches/systems/wallet.py by hand: N transfers round a ring of three wallets, with one crash and one
 * duplicate. Uncommitted writes are invisible, so they are folded into the commit, and a statement that would wait
 * is simply not enabled. -DBUG reads the balance before it takes the locks.
 *
 *   spin -DN=8 -a wallet.pml
 *   gcc -O2 -DSAFETY -DMEMLIM=20000 -w -o pan pan.c && ./pan -n -w26 */

#define SOURCE (id % 3)
#define TARGET ((id + 1) % 3)
#define FIRST (SOURCE < TARGET -> SOURCE : TARGET)
#define SECOND (SOURCE < TARGET -> TARGET : SOURCE)
#define BIT(n) (1 << (n))
#define IS_DUPLICATE (_pid == N)

short balance[3] = 10;
/* One bit for each transfer: its row is committed, or an open transaction has inserted it. */
short transferred, inserted;
byte locked;
bit crashes_left = 1;
hidden short expected[3];
hidden byte n;

#define RELEASE(wallets) inserted = inserted & ~BIT(id); locked = locked & ~(wallets); enough = 0
#define CRASH(wallets) crashes_left -> crashes_left = 0; RELEASE(wallets)

inline check_properties() {
  assert(balance[0] + balance[1] + balance[2] == 30);
  assert(balance[0] >= 0 && balance[1] >= 0 && balance[2] >= 0);
  expected[0] = 10; expected[1] = 10; expected[2] = 10;
  for (n : 0 .. N - 1) {
    if
    :: transferred & BIT(n) -> expected[n % 3] = expected[n % 3] - 7; expected[(n + 1) % 3] = expected[(n + 1) % 3] + 7
    :: else
    fi
  }
  assert(balance[0] == expected[0] && balance[1] == expected[1] && balance[2] == expected[2])
}

/* The last process is the duplicate, of any transfer, and need never start. */
active [N + 1] proctype attempt() {
  byte id = (IS_DUPLICATE -> 0 : _pid);
  bit enough;
end_start:
  atomic {
    if
    :: IS_DUPLICATE -> do :: id < N - 1 -> id++ :: break od
    :: else
    fi;
    !(inserted & BIT(id)) ->
    if
    :: transferred & BIT(id) -> goto done
    :: else -> inserted = inserted | BIT(id)
    fi
  }
#ifdef BUG
  if
  :: enough = (balance[SOURCE] >= 7)
  :: d_step { CRASH(0) }; goto crashed
  fi;
#endif
  if
  :: d_step { !(locked & BIT(FIRST)) -> locked = locked | BIT(FIRST) }
  :: d_step { CRASH(0) }; goto crashed
  fi;
  if
  :: d_step { !(locked & BIT(SECOND)) -> locked = locked | BIT(SECOND) }
  :: d_step { CRASH(BIT(FIRST)) }; goto crashed
  fi;
#ifndef BUG
  if
  :: enough = (balance[SOURCE] >= 7)
  :: d_step { CRASH(BIT(FIRST) | BIT(SECOND)) }; goto crashed
  fi;
#endif
  if
  :: d_step {
       if
       :: enough -> balance[SOURCE] = balance[SOURCE] - 7; balance[TARGET] = balance[TARGET] + 7;
                    transferred = transferred | BIT(id)
       :: else
       fi;
       RELEASE(BIT(FIRST) | BIT(SECOND));
       check_properties();
       skip
     }
  :: d_step { CRASH(BIT(FIRST) | BIT(SECOND)) }; goto crashed
  fi;
  /* A crash after the commit is retried too. */
  if
  :: d_step { crashes_left && !IS_DUPLICATE -> crashes_left = 0 }; goto end_start
  :: goto done
  fi;
crashed:
  if
  :: !IS_DUPLICATE -> goto end_start
  :: else
  fi;
done:
  id = 0
}
