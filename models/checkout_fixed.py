"""The shop of checkout.py with a row lock, an outbox, and a key for the provider."""
from disproof import *

schema("""
    create table stock (sku text primary key, available int not null);
    create table orders (id int primary key, sku text not null, status text not null);
""")

@service(key="order_id")
def charge(order_id):
    return choose("paid", "declined")

@request
def checkout(order_id, sku):
    with transaction():
        available = scalar("select available from stock where sku = :sku for update")
        if one("select 1 from orders where id = :order_id"):
            return "ordered"
        if available < 1:
            return "sold out"
        sql("insert into orders values (:order_id, :sku, 'new')")
        sql("update stock set available = available - 1 where sku = :sku")
        outbox(pay, order_id)
    return "ordered"

@job
def pay(order_id):
    status = charge(order_id)
    sql("update orders set status = :status where id = :order_id")

@always
def never_oversold():
    assert scalar("select min(available) from stock") >= 0

@always
def charged_once():
    paid = [call.order_id for call in charge.calls if call.result == "paid"]
    assert len(paid) == len(set(paid))

@eventually
def no_order_is_stuck():
    assert not sql("select id from orders where status = 'new'")

@sometimes
def somebody_buys():
    assert sql("select id from orders where status = 'paid'")

@scenario
def last_copy():
    sql("insert into stock values ('book', 1)")
    start(checkout, 1, "book")
    start(checkout, 2, "book")
