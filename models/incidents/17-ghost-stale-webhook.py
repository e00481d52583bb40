"""https://github.com/TryGhost/Members/pull/240
Each webhook overwrites the local copy. They come in any order, so an older status can replace a newer one."""
from disproof import *

HISTORY = ["incomplete", "active"]

schema("create table subscriptions (id text primary key, status text not null, created int not null)")

@job
def sync_subscription(id, status, created):
    sql("""insert into subscriptions values (:id, :status, :created)
           on conflict (id) do update set status = excluded.status, created = excluded.created""")

@eventually
def newest_status_stays():
    assert scalar("select status from subscriptions") == HISTORY[-1]

@scenario
def two_events():
    for created, status in enumerate(HISTORY):
        start(sync_subscription, "sub_1", status, created)
