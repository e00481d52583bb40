# A sketch of a wallet, with one bug. `disproof check` on this file shows it.
# disproof compiles the file. It needs neither Python nor a database.
from disproof import *

# The tables, in PostgreSQL's SQL. `schema(file="dump.sql")` reads a pg_dump instead.
schema("create table accounts (id int primary key, balance int not null)")


# A handler. disproof runs it beside the others in every order, crashes it, and repeats it.
@request
def withdraw(account, amount):
    with transaction():
        # `:account` takes the variable of that name. To repair the bug, end this query in `for update`.
        balance = scalar("select balance from accounts where id = :account")
        if balance < amount:
            return "refused"
        sql("update accounts set balance = balance - :amount where id = :account")
    return "paid"


# A property that must hold after every step. `@eventually` is for one that must hold at the end.
@always
def never_overdrawn():
    assert scalar("select min(balance) from accounts") >= 0


# One that must hold at some end, so that a handler which refuses everybody does not pass.
@sometimes
def somebody_is_paid():
    assert scalar("select balance from accounts") == 30


# The rows to start from, and the requests that arrive.
@scenario
def two_withdrawals():
    sql("insert into accounts values (1, 100)")
    start(withdraw, 1, 70)
    start(withdraw, 1, 70)
