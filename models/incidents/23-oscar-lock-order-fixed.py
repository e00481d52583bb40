"""https://github.com/django-oscar/django-oscar/pull/4594
Two baskets could deadlock. Stock rows are now locked in the order of their key."""
from disproof import *

schema("create table stock (sku text primary key, allocated int not null default 0)")

@request(retry="never")
def place_order(basket):
    with transaction():
        for sku, quantity in sorted(basket.items()):
            allocated = scalar("select allocated from stock where sku = :sku for update")
            sql("update stock set allocated = :total where sku = :sku", total=allocated + quantity)

@always
def baskets_are_allocated_whole():
    assert len({row.allocated for row in sql("select allocated from stock")}) == 1

@scenario
def opposite_baskets():
    sql("insert into stock (sku) values ('book'), ('pen')")
    start(place_order, {"book": 1, "pen": 1})
    start(place_order, {"pen": 2, "book": 2})
