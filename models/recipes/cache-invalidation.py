"""A reader fills the cache with the price that it read before the writer invalidated it."""
from disproof import *

schema("create table products (id int primary key, price int not null, version int not null default 1)")

@request
def get_price(id):
    cached = cache.get(f"product:{id}")
    if cached:
        return cached["price"]
    row = one("select price, version from products where id = :id")
    cache.set(f"product:{id}", {"price": row.price, "version": row.version})
    return row.price

@request
def set_price(id, price):
    with transaction():
        sql("update products set price = :price, version = version + 1 where id = :id")
        outbox(invalidate, id)

@job
def invalidate(id):
    cache.delete(f"product:{id}")

@eventually
def cache_is_not_stale():
    cached = cache.get("product:1")
    assert cached is None or cached["price"] == scalar("select price from products where id = 1")

@sometimes
def new_price_is_served():
    assert any(call.result == 12 for call in get_price.calls)

@scenario
def read_meets_write():
    sql("insert into products (id, price) values (1, 10)")
    start(get_price, 1)
    start(set_price, 1, 12)
