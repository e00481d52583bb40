"""A lease can expire under a slow holder, which then writes over the work of the next one."""
from disproof import *

schema("create table documents (id int primary key, body text not null, fence int not null default 0)")

@request(retry="never")
def append(word):
    token = cache.incr("tokens")
    if not cache.set("lease", token, ttl=30, nx=True):
        return "busy"
    try:
        body = scalar("select body from documents where id = 1")
        sql("update documents set body = :new where id = 1", new=body + word)
        return "saved"
    finally:
        cache.delete("lease", only_if=token)

@always
def nothing_saved_is_lost():
    body = scalar("select body from documents where id = 1")
    assert all(call.word in body for call in append.calls if call.result == "saved")

@sometimes
def both_are_saved():
    assert [call.result for call in append.calls] == ["saved", "saved"]

@scenario
def two_writers():
    sql("insert into documents (id, body) values (1, '')")
    start(append, "a")
    start(append, "b")
