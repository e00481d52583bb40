"""A worker locks the task that it picks, and passes over those that others hold."""
from disproof import *

schema("""
    create table tasks (id int primary key, amount int not null, done boolean not null default false);
    create table account (balance int not null);
""")

@timer
def work():
    with transaction():
        task = one("select id, amount from tasks where not done order by id limit 1 for update skip locked")
        if task:
            sql("update account set balance = balance + $1", task.amount)
            sql("update tasks set done = true where id = $1", task.id)

@always
def each_task_counts_once():
    assert scalar("select balance from account") == scalar("select coalesce(sum(amount), 0) from tasks where done")

@eventually
def every_task_is_done():
    assert not sql("select id from tasks where not done")

@scenario
def two_workers():
    sql("insert into account values (0)")
    sql("insert into tasks (id, amount) values (1, 10), (2, 200)")
    start(work)
    start(work)
