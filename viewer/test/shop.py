"""A sketch with one of everything that the page draws."""

from disproof import *

schema("""
    create table stock (sku text primary key, available int not null);
    create table orders (id int primary key, sku text not null references stock, status text not null);
    create table prices (sku text primary key, cents int not null);
    create table unused (id int);
""")


@service
def charge(order_id):
    return "ok"


def take_one(sku):
    sql("update stock set available = available - 1 where sku = :sku")


@request(retry="never")
def checkout(order_id, sku):
    with transaction():
        left = scalar("select available from stock where sku = :sku")
        if left < 1:
            return "sold out"
        take_one(sku)
        sql("insert into orders values (:order_id, :sku, 'new')")
        outbox(pay, order_id)
    if left > 5:
        sql("""
            delete from prices where sku = :sku
        """)


@job
def pay(order_id):
    cache.set("paying", order_id)
    charge(order_id)
    sql("update orders set status = 'paid' where id = :order_id")


@always
def never_oversold():
    assert not sql("select * from stock where available < 0")


@always
def charged_once():
    assert len(charge.calls) <= 2


@eventually
def all_are_paid():
    assert not sql("select * from orders where status = 'new'")


@scenario
def last_copy():
    sql("insert into stock values ('book', 1)")
    start(checkout, 1, "book")
    start(checkout, 2, "book")
