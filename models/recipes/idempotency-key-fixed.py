"""The key is stored first, with one key for the provider that every attempt then uses."""
from disproof import *

schema("create table payments (key text primary key, amount int not null, provider_key text not null, receipt text)")

@service(key="provider_key")
def charge(provider_key, amount):
    return fresh()

@request(retry="always")
def pay(key, amount):
    sql("insert into payments values (:key, :amount, :new) on conflict do nothing", new=fresh())
    payment = one("select provider_key, receipt from payments where key = :key")
    if payment.receipt:
        return payment.receipt
    receipt = charge(payment.provider_key, amount)
    sql("update payments set receipt = :receipt where key = :key")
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
