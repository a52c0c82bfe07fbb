//! A random compute shader whose results are the same on every correct implementation.
//!
//! Every variable is set where it is declared, and only its loop changes a loop's counter. No two
//! invocations race: each owns a part of the output buffer, and `main` runs in phases between
//! barriers, in which shared memory is either written by its owner or read by everyone.

use std::collections::HashMap;

use fastrand::Rng;

use super::grammar::{ASSIGNMENTS, KINDS, Kind, PRELUDE, REDUCIBLE, TYPES, observer};

/// How many statements one call may execute, with the loops around it. This keeps a shader far
/// below the 65,535 iterations after which lavapipe leaves every loop.
const MAX_CALL_WORK: u32 = 300;
const MAX_TRIPS: u32 = 3;

/// The GLSL of the shader with this seed.
pub fn generate(seed: u64) -> String {
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        text: PRELUDE.to_owned(),
        indent: 0,
        names: 0,
        places: Vec::new(),
        functions: Vec::new(),
        work: 0,
    };
    writer.shader();
    writer.text
}

/// A variable that is in scope, or a part of one.
struct Place {
    kind: &'static str,
    template: String,
    is_writable: bool,
}

struct Function {
    /// The template of a call. It returns a `uint`.
    call: String,
    work: u32,
}

/// Where a statement is.
#[derive(Clone, Copy)]
struct Context {
    /// How many more levels of statements may nest.
    depth: u32,
    /// How often the loops around it may run it.
    trips: u32,
    can_break: bool,
    can_continue: bool,
    /// How to return from here, unless a barrier is still to come.
    exit: Option<&'static str>,
}

impl Context {
    fn top(depth: u32, exit: Option<&'static str>) -> Context {
        Context { depth, trips: 1, can_break: false, can_continue: false, exit }
    }
}

struct Writer {
    rng: Rng,
    text: String,
    indent: usize,
    names: u32,
    places: Vec<Place>,
    functions: Vec<Function>,
    /// How many statements the current function executes at most.
    work: u32,
}

fn kind_named(name: &str) -> &'static Kind {
    KINDS.iter().find(|kind| kind.name == name).expect(name)
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn fresh_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Fills the holes of a template with expressions of at most this depth.
    fn fill(&mut self, template: &str, depth: u32) -> String {
        let (mut text, mut rest, mut numbered) = (String::new(), template, HashMap::new());
        while let Some(at) = rest.find(['$', '@']) {
            let (is_place, hole) = (rest[at..].starts_with('@'), &rest[at + 1..]);
            text += &rest[..at];
            let names = KINDS.iter().map(|kind| kind.name).chain(["scalar"]);
            let kind = names.filter(|name| hole.starts_with(name)).max_by_key(|name| name.len());
            let kind = kind.expect(hole);
            let is_numbered = hole[kind.len()..].starts_with(|next: char| next.is_ascii_digit());
            let key;
            (key, rest) = hole.split_at(kind.len() + usize::from(is_numbered));
            let filling = numbered.remove(key).unwrap_or_else(|| match kind {
                "scalar" => self.scalar(),
                _ if is_place => self.place(kind, |place| place.is_writable).expect(kind),
                _ => self.expression(kind, depth),
            });
            text += &filling;
            if is_numbered {
                numbered.insert(key, filling);
            }
        }
        text + rest
    }

    fn expression(&mut self, kind: &str, depth: u32) -> String {
        let Kind { leaves, operations, .. } = kind_named(kind);
        if depth > 0 && !operations.is_empty() && !self.one_in(4) {
            let template = self.pick(operations);
            return self.fill(template, depth - 1);
        }
        let variable = if self.one_in(5) { None } else { self.place(kind, |_| true) };
        variable.unwrap_or_else(|| {
            let template = self.pick(leaves);
            self.fill(template, depth.saturating_sub(1))
        })
    }

    /// A `uint` without an index, which ends the recursion through indices.
    fn scalar(&mut self) -> String {
        self.place("uint", |place| !place.template.contains('$')).expect("`id` is in scope")
    }

    fn place(&mut self, kind: &str, suits: impl Fn(&Place) -> bool) -> Option<String> {
        let places = self.places.iter().filter(|place| place.kind == kind && suits(place));
        let template = self.rng.choice(places.collect::<Vec<_>>())?.template.clone();
        Some(self.fill(&template, 0))
    }

    /// Whether there is a variable for each `@` of a template.
    fn has_places_for(&self, template: &str) -> bool {
        template.split('@').skip(1).all(|hole| {
            self.places.iter().any(|place| {
                place.is_writable
                    && hole.strip_prefix(place.kind).is_some_and(|rest| !rest.starts_with('['))
            })
        })
    }

    fn bring_into_scope(&mut self, kind: &'static str, template: &str, is_writable: bool) {
        self.places.push(Place { kind, template: template.to_owned(), is_writable });
        for (part, selector) in kind_named(kind).parts {
            self.bring_into_scope(part, &format!("{template}{selector}"), is_writable);
        }
    }

    fn line(&mut self, template: &str) {
        let depth = self.pick(&[1, 1, 2]);
        let line = self.fill(template, depth);
        self.indent -= usize::from(line.starts_with('}'));
        self.text += &format!("{}{line}\n", "    ".repeat(self.indent));
        self.indent += usize::from(line.ends_with('{'));
    }

    /// Declares a variable, and returns the statement that adds it to the results.
    fn declare(&mut self, kind: &'static str) -> String {
        let name = self.fresh_name("v");
        self.line(&format!("{kind} {name} = ${kind};"));
        self.bring_into_scope(kind, &name, true);
        observer(kind).replace('#', &name)
    }

    /// The template of a call, if some function is cheap enough and its arguments are at hand.
    fn call(&mut self, trips: u32) -> Option<String> {
        let callable = self.functions.iter().filter(|function| {
            function.work * trips <= MAX_CALL_WORK && self.has_places_for(&function.call)
        });
        let function = self.rng.choice(callable.collect::<Vec<_>>())?;
        self.work += function.work * trips;
        Some(function.call.clone())
    }

    fn condition(&mut self, trips: u32) -> String {
        match self.one_in(5).then(|| self.call(trips)).flatten() {
            Some(call) => {
                self.pick(&["(# & 3u) != 0u", "($bool || # > $uint)"]).replace('#', &call)
            }
            None => "$bool".to_owned(),
        }
    }

    /// A `break`, `continue` or `return` that is allowed here.
    fn jump(&mut self, context: Context) -> Option<&'static str> {
        let Context { can_break, can_continue, exit, .. } = context;
        let jumps = [can_break.then_some("break;"), can_continue.then_some("continue;"), exit];
        self.rng.choice(jumps.into_iter().flatten().collect::<Vec<_>>())
    }

    /// The statements of a scope.
    fn block(&mut self, context: Context, count: u32) {
        let (outer, mut observers) = (self.places.len(), Vec::new());
        for _ in 0..count {
            self.work += context.trips;
            if self.one_in(7) {
                let kind = self.pick(TYPES);
                observers.push(self.declare(kind));
            } else {
                self.statement(context);
            }
        }
        observers.iter().for_each(|observer| self.line(observer));
        self.places.truncate(outer);
    }

    /// One arm of an `if` or a `switch`.
    fn arm(&mut self, context: Context) {
        let count = self.rng.u32(1..=2);
        self.block(Context { depth: context.depth - 1, ..context }, count);
        if let Some(jump) = self.one_in(5).then(|| self.jump(context)).flatten() {
            self.line(jump);
        }
    }

    fn statement(&mut self, context: Context) {
        match self.rng.u32(..12) {
            0 | 1 if context.depth > 0 => self.branch(context),
            2 | 3 if context.depth > 0 => self.repeat(context),
            4 if context.depth > 0 => self.switch(context),
            5 if let Some(jump) = self.jump(context) => {
                self.line(&format!("if ($bool && $bool) {{ {jump} }}"));
            }
            6 | 7 if let Some(call) = self.call(context.trips) => {
                self.line(&format!("@uint += {call};"));
            }
            _ => {
                let possible = ASSIGNMENTS.iter().filter(|template| self.has_places_for(template));
                let template = self.rng.choice(possible.collect::<Vec<_>>()).unwrap();
                self.line(template);
            }
        }
    }

    fn branch(&mut self, context: Context) {
        let condition = self.condition(context.trips);
        self.line(&format!("if ({condition}) {{"));
        self.arm(context);
        if self.rng.bool() {
            self.line("} else {");
            self.arm(context);
        }
        self.line("}");
    }

    fn repeat(&mut self, context: Context) {
        let trips = context.trips * MAX_TRIPS;
        let (i, outer) = (self.fresh_name("i"), self.places.len());
        let limit = self.fill("$trips", 0);
        let also =
            if self.one_in(3) { format!(" && {}", self.condition(trips)) } else { String::new() };
        let step = match self.one_in(3).then(|| self.call(trips)).flatten() {
            Some(call) => format!("digest += {call}, advance({i})"),
            None => format!("{i}++"),
        };
        let start = format!("uint {i} = 0u;");
        let (head, tail) = match self.rng.u32(..6) {
            0 => (format!("{start} while (below({i}, {limit}){also}) {{"), "}".to_owned()),
            1 => (format!("{start} do {{"), format!("}} while (++{i} < {limit}{also});")),
            2 => (format!("for ({start} ; {step}) {{"), "}".to_owned()),
            _ => (format!("for ({start} {i} < {limit}{also}; {step}) {{"), "}".to_owned()),
        };
        self.line(&head);
        if head.contains("; ;") {
            self.line(&format!("if ({i} >= {limit}) break;"));
        }
        self.bring_into_scope("uint", &i, false);
        let (depth, count) = (context.depth - 1, self.rng.u32(1..=3));
        self.block(Context { depth, trips, can_break: true, can_continue: true, ..context }, count);
        self.line(&tail);
        self.places.truncate(outer);
    }

    fn switch(&mut self, context: Context) {
        let mut labels = ["default:", "case 0u:", "case 1u:", "case 2u:", "case 4u:"];
        self.rng.shuffle(&mut labels);
        let head = self.pick(&["switch ($uint % 5u) {", "switch ($scalar & 3u) {"]);
        self.line(head);
        let count = self.rng.usize(1..=4);
        for (index, label) in labels[..count].iter().enumerate() {
            if index + 1 < count && self.one_in(5) {
                self.line(label);
                continue;
            }
            self.line(&format!("{label} {{"));
            self.arm(Context { can_break: true, ..context });
            let end = self.pick(&["}", "} break;"]);
            self.line(end);
        }
        self.line("}");
    }

    fn function(&mut self) {
        let (name, outer) = (self.fresh_name("f"), self.places.len());
        let parameters: Vec<_> = (0..self.rng.u32(1..=3))
            .map(|_| (self.pick(&["in", "out", "inout"]), self.pick(TYPES), self.fresh_name("p")))
            .collect();
        let list = parameters.iter().map(|(mode, kind, name)| format!("{mode} {kind} {name}"));
        self.line(&format!("uint {name}({}) {{", list.collect::<Vec<_>>().join(", ")));
        let mut arguments = Vec::new();
        for (mode, kind, name) in parameters {
            if mode == "out" {
                self.line(&format!("{name} = ${kind};"));
            }
            self.bring_into_scope(kind, &name, true);
            arguments.push(format!("{}{kind}", if mode == "in" { '$' } else { '@' }));
        }
        self.work = 1;
        let count = self.rng.u32(1..=3);
        self.block(Context::top(2, Some("return $uint;")), count);
        self.line("return $uint;");
        self.line("}");
        let call = format!("{name}({})", arguments.join(", "));
        self.functions.push(Function { call, work: self.work });
        self.places.truncate(outer);
    }

    /// Three phases between barriers: each invocation writes its word of shared memory, all add to
    /// one counter, and all read. They are repeated in a loop that all invocations take alike.
    fn exchange(&mut self) {
        let head = self.pick(&["{", "for (uint turn = 0u; turn <= (inputs[3] & 1u); turn++) {"]);
        let (outer, context) = (self.places.len(), Context { trips: 2, ..Context::top(1, None) });
        self.line(head);
        self.line("tile[id] = $uint;");
        self.line("if (id == 0u) tally = 0u;");
        self.bring_into_scope("uint", "tile[id]", true);
        self.block(context, 1);
        self.places.truncate(outer);
        self.line("barrier();");
        self.line("if ($bool) atomicAdd(tally, $uint);");
        self.line("barrier();");
        self.bring_into_scope("uint", "tile[$scalar & 63u]", false);
        self.line("@uint += tile[63u - id] ^ tally;");
        self.block(context, 1);
        self.places.truncate(outer);
        self.line("barrier();");
        self.line("}");
    }

    fn shader(&mut self) {
        self.bring_into_scope("uint", "id", false);
        self.bring_into_scope("uint", "digest", true);
        let kind = self.pick(TYPES);
        let mut observers = vec![self.declare(kind)];
        for _ in 0..self.rng.u32(1..=3) {
            self.function();
        }
        self.line("void main() {");
        REDUCIBLE.lines().for_each(|line| self.line(line.trim()));
        self.line("uint first = inputs[id], second = inputs[id + 64u];");
        self.bring_into_scope("uint", "first", true);
        self.bring_into_scope("uint", "second", true);
        observers.push("words[id * 32u + 1u] = first, words[id * 32u + 2u] = second;".to_owned());
        for kind in ["float", self.pick(TYPES), self.pick(TYPES)] {
            observers.push(self.declare(kind));
        }
        self.block(Context::top(3, None), 2);
        if self.one_in(3) {
            self.exchange();
        }
        self.block(Context::top(2, Some("words[id * 32u] = ~digest; return;")), 3);
        observers.iter().for_each(|observer| self.line(observer));
        self.line("words[id * 32u] = digest;");
        self.line("}");
    }
}
