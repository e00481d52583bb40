"""Only a refusal gives the room back. After a timeout the job runs again, and asks with the same key."""
from disproof import *

schema("""
    create table rooms (free int not null);
    create table trips (id int primary key, status text not null);
""")

class Declined(Error): pass

@service(key="trip")
def charge(trip):
    return choose("paid", "declined")

@request
def book(trip):
    with transaction():
        if sql("insert into trips values (:trip, 'reserved') on conflict do nothing"):
            sql("update rooms set free = free - 1")
            outbox(pay, trip)

@job
def pay(trip):
    try:
        if charge(trip) == "declined":
            raise Declined()
    except Declined:
        with transaction():
            if sql("update trips set status = 'cancelled' where id = :trip and status = 'reserved'"):
                sql("update rooms set free = free + 1")
    else:
        sql("update trips set status = 'booked' where id = :trip and status = 'reserved'")

@always
def rooms_add_up():
    assert scalar("select free from rooms") + scalar("select count(*) from trips where status <> 'cancelled'") == 1

@eventually
def who_paid_is_booked():
    paid = [call.trip for call in charge.calls if call.result == "paid"]
    assert paid == [row.id for row in sql("select id from trips where status <> 'cancelled' order by id")]

@sometimes
def a_trip_is_cancelled():
    assert sql("select * from trips where status = 'cancelled'")

@scenario
def one_trip():
    sql("insert into rooms values (1)")
    start(book, 1)
