"""https://github.com/dj-stripe/dj-stripe/issues/832
An event could be stored and never handled. It is now stored in one transaction with what its handlers write."""
from disproof import *

schema("""
    create table events (id text primary key);
    create table customers (id text primary key, credit int not null default 0);
""")

@job
def process_event(event):
    if one("select 1 from events where id = :id", id=event["id"]):
        return
    try:
        with transaction():
            sql("insert into events values (:id)", id=event["id"])
            sql("update customers set credit = credit + $1 where id = $2", event["amount"], event["customer"])
    except UniqueViolation:
        return "already seen"

@eventually
def credited_exactly_once():
    assert scalar("select credit from customers") == 30

@scenario
def one_invoice():
    sql("insert into customers (id) values ('cus_1')")
    start(process_event, {"id": "evt_1", "customer": "cus_1", "amount": 30})
