"""https://github.com/TryGhost/Members/pull/240
An older status could replace a newer one. An event now applies only if it is newer than the row."""
from disproof import *

HISTORY = ["incomplete", "active"]

schema("create table subscriptions (id text primary key, status text not null, created int not null)")

@job
def sync_subscription(id, status, created):
    sql("""insert into subscriptions values (:id, :status, :created)
           on conflict (id) do update set status = excluded.status, created = excluded.created
           where subscriptions.created < excluded.created""")

@eventually
def newest_status_stays():
    assert scalar("select status from subscriptions") == HISTORY[-1]

@scenario
def two_events():
    for created, status in enumerate(HISTORY):
        start(sync_subscription, "sub_1", status, created)
