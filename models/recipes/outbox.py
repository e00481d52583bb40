"""The relay takes an event out of the outbox before it publishes it, so a crash in between loses the event."""
from disproof import *

schema("""
    create table orders (id int primary key);
    create table events (id serial primary key, order_id int not null);
    create table shipments (order_id int primary key);
""")

@request
def place(order_id):
    with transaction():
        if sql("insert into orders values (:order_id) on conflict do nothing"):
            sql("insert into events (order_id) values (:order_id)")

@timer
def relay():
    for event in sql("delete from events returning order_id"):
        send(ship, event.order_id)

@job
def ship(order_id):
    sql("insert into shipments values (:order_id) on conflict do nothing")

@always
def only_orders_ship():
    assert not sql("select * from shipments where order_id not in (select id from orders)")

@eventually
def every_order_ships():
    assert not sql("select * from orders where id not in (select order_id from shipments)")

@sometimes
def something_ships():
    assert ship.calls

@scenario
def one_order():
    start(place, 1)
    start(relay)
