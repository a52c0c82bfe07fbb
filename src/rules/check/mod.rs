//! Checking rules.
#![cfg(test)]

mod judge;
mod sample;

#[test]
fn builtin_rules_hold_on_samples() {
    let mut set = super::RuleSet::empty();
    for (group, text) in super::builtin::FILES {
        set.add(group, text).unwrap_or_else(|error| panic!("{error}"));
    }
    let mut faults = Vec::new();
    for rule in set.rules() {
        'rule: for (variant, instances) in rule.instances() {
            for instance in &instances {
                let claim = judge::Claim::new(instance, rule.liberties);
                if let Err(breach) = sample::sample(&claim, 500) {
                    let show = |value: crate::Scalar, float| {
                        value.to_literal(if float { crate::Kind::Float } else { crate::Kind::Int })
                    };
                    let inputs: Vec<_> = (0..breach.values.len())
                        .map(|v| {
                            format!(
                                "{}@{} = {}",
                                variant.variables[v],
                                instance.variables[v],
                                show(
                                    crate::Scalar::new(instance.variables[v], breach.values[v]),
                                    claim.float_variables[v]
                                )
                            )
                        })
                        .collect();
                    let sides = breach.sides.map(|side| show(side, claim.yields_float));
                    let ops: Vec<_> = instance.left.opcodes().map(|op| op.name()).collect();
                    faults.push(format!(
                        "{} {ops:?}: {}: {inputs:?} gives {sides:?}",
                        rule.name, breach.difference
                    ));
                    break 'rule;
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
