//! Small models whose verdicts are known by construction.

/// How an operation's one external call behaves when its message comes again.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    /// Messages repeat and so does the call: `disproven`.
    Repeats,
    /// The provider deduplicates by `order_id`: `proven` for that key.
    Deduplicated,
    /// Nothing says whether messages repeat: `conditional`.
    Unspecified,
}

/// An operation, its call, and the field that keys each of its idempotency requirements.
pub type Operation<'a> = (&'a str, Call, &'a [&'a str]);

pub const BY_ORDER: &[&str] = &["order_id"];

pub fn id(operation: &str) -> String {
    format!("oblig.{operation}.idempotency.0")
}

pub fn model(operations: &[Operation]) -> String {
    let subscriptions: String = operations.iter().map(subscription).collect();
    let operations: String = operations.iter().map(operation).collect();
    format!(
        "\
dsl: 6
revision: 1
services: {{shop: {{kind: worker}}}}
schemas:
  Ordered: {{kind: canonical, completeness: complete, fields: {{order_id: uuid, user_id: uuid}}}}
topics: {{orders: {{messages: [Ordered], message_identity: {{kind: keyed, mapping: {{Ordered: [order_id]}}}}}}}}
operations:
{operations}runtime:
  execution_pools: {{workers: {{member_concurrency: {{kind: unbounded}}}}}}
  subscriptions:
{subscriptions}"
    )
}

fn operation(&(name, call, keys): &Operation) -> String {
    let field = |path: &str| format!("[{{source: 'input:{name}_in', path: {path}}}]");
    let order = field("order_id");
    let guarantee = match call {
        Call::Deduplicated => {
            format!("identical_per_identity, identity: {{kind: keyed, key: {{components: {order}}}}}")
        }
        _ => "distinguishable, identity: {kind: unspecified}".to_owned(),
    };
    let requirement = |key: &&str| format!("{{key: {{components: {}}}, result: unspecified}}", field(key));
    let requirements = keys.iter().map(requirement).collect::<Vec<_>>().join(", ");
    format!(
        "  '{name}':
    service: shop
    inputs: {{'{name}_in': {{kind: subscription, topic: orders, messages: {{kind: all}}}}}}
    program:
      steps:
      - kind: execute_effect
        effect_id: '{name}_call'
        effect: {{kind: external, name: provider, result_replay: unspecified, idempotency: {guarantee}}}
        values: {{kind: deterministic, from: {order}}}
      - {{kind: complete}}
    requirements:
      idempotency: [{requirements}]
      recoverability: []
"
    )
}

fn subscription(&(name, call, _): &Operation) -> String {
    let delivery = if call == Call::Unspecified { "unspecified" } else { "at_least_once" };
    format!("    '{name}': {{'{name}_in': {{delivery: {delivery}, dispatch: {{pool: workers}}}}}}\n")
}
