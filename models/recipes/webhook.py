"""The top-up is stored after the provider is called, so its webhook can come first and find no row."""
from disproof import *

schema("""
    create table top_ups (id int primary key, amount int not null, status text not null);
    create table wallet (balance int not null);
""")

@service(key="top_up")
def collect(top_up, amount):
    send(on_collected, top_up)

@request
def add_money(top_up, amount):
    collect(top_up, amount)
    sql("insert into top_ups values (:top_up, :amount, 'pending') on conflict do nothing")

@job
def on_collected(top_up):
    with transaction():
        amount = scalar("update top_ups set status = 'paid' where id = :top_up and status = 'pending' returning amount")
        if amount is not None:
            sql("update wallet set balance = balance + :amount")

def collected():
    return sum(call.amount for call in collect.calls)

@always
def never_credited_twice():
    assert scalar("select balance from wallet") <= collected()

@eventually
def all_money_is_credited():
    assert scalar("select balance from wallet") == collected()

@sometimes
def money_arrives():
    assert collected() > 0

@scenario
def one_top_up():
    sql("insert into wallet values (0)")
    start(add_money, 1, 30)
