"""The request's key is stored only after the charge, so an overlapping or repeated attempt charges again."""
from disproof import *

schema("create table payments (key text primary key, amount int not null, receipt text)")

@service(key="provider_key")
def charge(provider_key, amount):
    return fresh()

@request(retry="always")
def pay(key, amount):
    done = one("select receipt from payments where key = :key")
    if done:
        return done.receipt
    receipt = charge(fresh(), amount)
    sql("insert into payments values (:key, :amount, :receipt) on conflict do nothing")
    return receipt

@always
def charged_once():
    assert len(charge.calls) <= 1

@always
def one_answer():
    assert len({call.result for call in pay.calls}) <= 1

@eventually
def every_charge_is_stored():
    assert [call.result for call in charge.calls] == [row.receipt for row in sql("select receipt from payments")]

@scenario
def one_payment():
    start(pay, "key-1", 30)
