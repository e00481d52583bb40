//! Works out each function's reach, and holds it to the rules of its role.

use std::collections::BTreeSet;

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::Compiler;
use super::reach::{Facts, Graph, codes_in};
use crate::sketch::python::code::{Code, CodeId};
use crate::sketch::python::role::Role;
use crate::source::{Diagnostic, Origin};

impl Compiler<'_> {
    pub fn check_roles(&mut self) {
        let program = &self.program;
        let in_globals = program.image.globals.iter().map(|global| codes_in(program, global)).collect_vec();
        let facts = |code: &Code| {
            let mut facts =
                Facts::of(program, if code.is_prelude { &[] } else { &code.instructions }, &in_globals);
            for default in code.parameters.defaults.iter().flatten() {
                facts.take_as_values(program, &in_globals[*default as usize], code.instructions[0].origin);
            }
            facts
        };
        let graph = Graph(program.image.codes.iter().map(facts).collect());
        let is_sound = self.diagnostics.is_empty();
        self.refuse_recursion(&graph);
        for index in 0..self.program.functions.len() {
            let only_reads = matches!(self.program.functions[index].role, Role::Property { .. });
            self.program.functions[index].reach = graph.reach(&self.program, &graph.0[index], only_reads);
            self.check_function(index, &graph, is_sound);
        }
        self.check_regions(&graph, &in_globals);
        let run = self.program.functions.iter().filter(|function| function.role != Role::Plain);
        let (read, twins) = (
            run.clone().flat_map(|function| function.reach.calls_read.clone()).collect_vec(),
            run.duplicates_by(|function| &function.name),
        );
        let twice = |function: &crate::sketch::python::Function| {
            Diagnostic::new(function.origin, format!("another file has a `{}` too", function.name))
        };
        self.diagnostics.extend(
            twins
                .filter(|_| is_sound)
                .map(|function| twice(function).help("results go by name, so rename one of them")),
        );
        read.into_iter().for_each(|id| self.program.functions[id as usize].calls_are_read = true);
        if is_sound
            && !self.program.functions.iter().any(|function| matches!(function.role, Role::Scenario { .. }))
        {
            let help = "add a function with `@scenario` that sets up rows and calls `start(handler, ...)`";
            self.report(
                Diagnostic::new(Origin::default(), "the sketch has no scenario, so nothing would run")
                    .help(help),
            );
        }
    }

    fn refuse_recursion(&mut self, graph: &Graph) {
        let edges = graph
            .0
            .iter()
            .zip(0..)
            .flat_map(|(facts, from)| facts.callees.iter().map(move |(to, origin)| (from, *to, *origin)));
        let calls: DiGraphMap<CodeId, Origin> = DiGraphMap::from_edges(edges);
        for component in kosaraju_scc(&calls) {
            let first = *component.iter().min().expect("a component has a node");
            if let Some(origin) = component.iter().filter_map(|from| calls.edge_weight(*from, first)).min() {
                let message = format!(
                    "`{}` calls itself, and a sketch has no recursion",
                    self.program.image.codes[first as usize].name
                );
                self.report(Diagnostic::new(*origin, message).help("use a loop; a job may `send` itself"));
            }
        }
    }

    /// Code that was refused has no instructions, so what a function lacks is judged only if `is_sound`.
    fn check_function(&mut self, index: usize, graph: &Graph, is_sound: bool) {
        let function = &self.program.functions[index];
        let subject = format!("the {} `{}`", function.role.noun(), function.name);
        for (effect, origin) in graph.behind(&graph.0[index]).1.into_iter().flat_map(|facts| &facts.effects) {
            if let Some(why) = function.role.forbids(*effect) {
                let forbidden =
                    Diagnostic::new(*origin, format!("{subject} cannot {}", effect.words())).help(why);
                let is_its_own = graph.0[index].effects.contains(&(*effect, *origin));
                self.diagnostics.push(if is_its_own {
                    forbidden
                } else {
                    forbidden.related(function.origin, "reached from here")
                });
            }
        }
        if is_sound && matches!(function.role, Role::Property { .. }) && !function.reach.asserts {
            let empty = Diagnostic::new(
                function.origin,
                format!("{subject} has no `assert`, so it would hold whatever happens"),
            );
            self.diagnostics.push(empty.help("write `assert condition`; what a property returns is ignored"));
        }
    }

    fn check_regions(&mut self, graph: &Graph, in_globals: &[Vec<CodeId>]) {
        // A function or generator that is passed around may be used in any transaction of the same attempt.
        let mut passed_to = vec![BTreeSet::<CodeId>::new(); self.program.functions.len()];
        for root in (0..self.program.functions.len() as CodeId)
            .filter(|id| self.program.functions[*id as usize].role != Role::Plain)
        {
            let codes = graph.from([root]);
            let loose: BTreeSet<_> = codes.iter().flat_map(|code| &graph.0[*code as usize].loose).collect();
            codes.into_iter().for_each(|code| {
                passed_to
                    .get_mut(code as usize)
                    .into_iter()
                    .for_each(|passed| passed.extend(loose.iter().copied()))
            });
        }
        for region in &self.regions {
            let instructions =
                &self.program.image.codes[region.code as usize].instructions[region.instructions.clone()];
            let mut own = Facts::of(&self.program, instructions, in_globals);
            if let Some(block) = region.block {
                own.take_as_values(
                    &self.program,
                    &Vec::from_iter(passed_to[region.code as usize].iter().copied()),
                    region.origin,
                );
                self.program.blocks[block as usize] = graph.reach(&self.program, &own, false);
                continue;
            }
            for (effect, origin) in graph
                .behind(&own)
                .1
                .into_iter()
                .flat_map(|facts| &facts.effects)
                .filter(|(effect, _)| !effect.fits_in_atomic())
            {
                let misplaced = Diagnostic::new(
                    *origin,
                    format!("`cache.atomic()` holds only cache operations, and cannot {}", effect.words()),
                );
                self.diagnostics
                    .push(misplaced.help("move this out of the block").related(region.origin, "the block"));
            }
        }
    }
}
