//! Delivery, order, routing and concurrency, in the spelling of each generation.

use serde_json::{Value, json};

use super::values::kind;
use super::{Generator, Input, Port, Theme};
use crate::conseqa::model::Generation;

impl Generator {
    pub(super) fn delivery(&mut self) -> Value {
        let theme = self.theme;
        json!(match theme {
            Theme::Topology => self.pick(&["at_least_once", "at_least_once", "at_most_once", "unspecified"]),
            _ if self.chance(12) => "at_most_once",
            _ => self.careful("at_least_once", &["at_most_once", "unspecified"]),
        })
    }

    pub(super) fn limit(&mut self) -> Value {
        let bounded = |value: u8| json!({"kind": "bounded", "value": value});
        if self.theme != Theme::Topology && self.chance(50) {
            return kind("unbounded");
        }
        self.careful(bounded(1), &[bounded(2), kind("unbounded"), kind("unspecified")])
    }

    pub(super) fn lanes(&mut self) -> Value {
        let careful = self.pick(&["by_topic_key", "by_topic_key", "single_lane"]);
        json!({"routing": self.careful(careful, &["unconstrained", "unspecified"]), "lane_concurrency": self.limit()})
    }

    /// The `kind` map of the generations before `grouping`.
    pub(super) fn topic_ordering(&mut self, topic: usize) -> Value {
        let careful = self.pick(&["keyed", "keyed", "keyed", "global"]);
        let mut ordering = kind(self.careful(careful, &["unordered", "unspecified"]));
        let is_keyed = ordering["kind"] == "keyed";
        self.topics[topic].grouped = Some(is_keyed);
        if is_keyed {
            for (schema, tuple) in
                self.grouping(&self.topics[topic].schemas.clone()).as_object().into_iter().flatten()
            {
                ordering["mapping"][schema] = tuple[0].clone();
            }
        }
        ordering
    }

    fn routing_key(&mut self) -> Value {
        json!(self.careful(&["key"][..], &[&["id"], &["id", "key"]]))
    }

    fn grouping(&mut self, schemas: &[&str]) -> Value {
        let tuple = self.routing_key();
        let mut mapping: Value = schemas.iter().map(|&schema| (schema, tuple.clone())).collect();
        if schemas.contains(&"Alt") && self.chance(50) {
            mapping["Alt"][0] = json!("alias");
        }
        mapping
    }

    /// Sets `grouping` and `ordering`, and says whether there is a grouping.
    fn transport(&mut self, entry: &mut Value, schemas: &[&str]) -> bool {
        let is_grouped = !self.slips();
        if is_grouped {
            entry["grouping"] = self.grouping(schemas);
        }
        let careful = if is_grouped && self.chance(75) { "within_group" } else { "global" };
        // An entry with neither fact would leave both to the other level.
        let others = if is_grouped { &[Some("none"), None][..] } else { &[Some("none")] };
        if let Some(ordering) = self.careful(Some(careful), others) {
            entry["ordering"] = json!(ordering);
        }
        is_grouped
    }

    pub(super) fn runtime(&mut self) -> Value {
        let mut runtime = json!({});
        for index in 0..self.topics.len() {
            let mut entry = json!({});
            if self.generation == Generation::LayeredTopicKey {
                entry["ordering"] = self.topic_ordering(index);
            } else if self.chance(50) {
                self.topics[index].grouped =
                    Some(self.transport(&mut entry, &self.topics[index].schemas.clone()));
            } else {
                continue;
            }
            runtime["topics"][&self.topics[index].name] = entry;
        }
        let mut pool = String::new();
        for Input { name, operation, port } in self.inputs.clone() {
            let is_optional = matches!(port, Port::Request(_)) && self.theme != Theme::Topology;
            if self.chance(if is_optional { 85 } else { 4 }) {
                continue;
            }
            if pool.is_empty() || self.chance(85) {
                pool = self.fresh("pool");
                runtime["execution_pools"][&pool] = self.pool();
            }
            let operation = format!("op{operation}");
            match port {
                Port::Topic(topic) => {
                    runtime["subscriptions"][operation][name] = self.subscription(topic, &pool)
                }
                Port::Outbox => runtime["outboxes"][operation][name] = self.outbox(&pool),
                Port::Request(_) => {
                    let mut router =
                        json!({"boundary": {"operation": operation, "input": name}, "pool": pool});
                    let key = self.routing_key();
                    self.route(&mut router, key);
                    runtime["routers"][self.fresh("router")] = router;
                }
            }
        }
        if self.chance(3) {
            let object = json!({"data_model": "db", "object": "rows"});
            runtime["storage_layouts"]["layout"] = json!({"object": object, "partition_key": ["key"]});
        }
        runtime
    }

    fn pool(&mut self) -> Value {
        let mut pool = json!({"member_concurrency": self.limit()});
        if self.generation == Generation::Dsl(3) && !self.slips() {
            pool["execution_handoff"] = json!("exclusive_ownership");
        }
        pool
    }

    fn assignment(&mut self) -> Value {
        kind(self.careful("consistent_hash", &["round_robin"]))
    }

    fn route(&mut self, dispatch: &mut Value, key: Value) {
        if !self.slips() {
            dispatch["routing"] = json!({"key": key, "member_assignment": self.assignment()});
        }
    }

    fn subscription(&mut self, topic: usize, pool: &str) -> Value {
        let mut entry = json!({"delivery": self.delivery()});
        let schemas = self.topics[topic].schemas.clone();
        let is_grouped = self.topics[topic].grouped.unwrap_or_else(|| self.transport(&mut entry, &schemas));
        entry["dispatch"] = json!({"pool": pool});
        if is_grouped {
            let key =
                if self.generation == Generation::LayeredTopicKey { "topic_key" } else { "grouping_key" };
            self.route(&mut entry["dispatch"], json!(key));
        }
        entry
    }

    fn outbox(&mut self, pool: &str) -> Value {
        let is_partitioned = !self.slips();
        let partitioning = if is_partitioned {
            json!({"kind": "keyed", "mapping": self.grouping(&["Msg"])})
        } else {
            kind("none")
        };
        let careful = if is_partitioned && self.chance(75) { "partition" } else { "global" };
        let ordering = self.careful(careful, &["none"]);
        let mut entry =
            json!({"partitioning": partitioning, "ordering": ordering, "dispatch": {"pool": pool}});
        if !self.since(2) {
            entry["delivery"] = self.delivery();
            entry["dispatch"]["member_assignment"] = self.assignment();
        } else if is_partitioned {
            self.route(&mut entry["dispatch"], json!("partition_key"));
        }
        if self.chance(25) {
            entry["dispatch"]["batching"] = json!({"ordering": self.pick(&["preserved", "unspecified"])});
        }
        entry
    }
}
