"""https://github.com/raystack/frontier/pull/1590
Two demotions could remove both owners. The owners are now locked as they are counted."""
from disproof import *

schema("create table owners (org text, member text, primary key (org, member))")

class LastOwner(Error): pass

@request
def demote(org, member):
    with transaction():
        owners = [row.member for row in sql("select member from owners where org = :org order by member for update")]
        if owners == [member]:
            raise LastOwner(member)
        sql("delete from owners where org = :org and member = :member")

@always
def an_owner_is_left():
    assert scalar("select count(*) from owners") >= 1

@sometimes
def somebody_is_demoted():
    assert demote.calls

@scenario
def each_demotes_the_other():
    sql("insert into owners values ('acme', 'first'), ('acme', 'second')")
    start(demote, "acme", "first")
    start(demote, "acme", "second")
