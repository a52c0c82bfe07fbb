//! The hardware's rules for single instructions, other than those on regions.
//!
//! This repeats `lowering/legality.rs` on purpose, so that a mistake in one of them shows.

use super::{Assembly, regions, require};
use crate::formats::source::Diagnostic;
use crate::machine::description::{
    Ability, Hardware, Machine, Opcode, Scoreboard, Spec, Ty, TypeClass,
};
use crate::machine::emitter::scoreboard::MAX_DISTANCE;
use crate::machine::emitter::syntax::{
    Annotation, Line, Operand, Pipe, Register, Statement, TokenUse,
};

pub(super) fn validate(assembly: &Assembly) -> Result<(), Diagnostic> {
    let machine = &assembly.machine;
    let hardware = machine.target().hardware();
    machine
        .check_width()
        .map_err(|fault| Diagnostic::new(&assembly.text, 0..0, fault.to_string()))?;
    let mut after_pow = false;
    assembly.each_line(|line| {
        match line {
            Line::Statement(statement) => {
                check(statement, machine)?;
                let wide =
                    statement.destination.registers(statement.lanes, hardware.register_bytes).len()
                        > 1;
                require!(
                    !(after_pow && wide),
                    "a write of two registers needs a `nop` after `math.pow`"
                );
                after_pow = hardware.nop_after_pow && statement.opcode == Opcode::Pow;
            }
            Line::Sync(annotation) => annotations(annotation, false, hardware)?,
            Line::Nop => after_pow = false,
            Line::Marker(_) => {}
            Line::Message(_) => return Err("a `send` cannot be validated".into()),
        }
        Ok(())
    })
}

fn check(statement: &Statement, machine: &Machine) -> Result<(), String> {
    let (target, name) = (machine.target(), statement.opcode.name());
    let spec = target.spec(statement.opcode).ok_or_else(|| format!("{target} has no `{name}`"))?;
    lanes(statement, spec, machine)?;
    types(statement, spec, target.hardware())?;
    conditions(statement, spec)?;
    modifiers(statement, spec, target.hardware())?;
    immediates(statement, spec, target.hardware())?;
    regions::check(statement, target.hardware())?;
    require!(
        target.hardware().accumulator_option || !statement.accumulator_option,
        "{target} has no `AccWrEn`"
    );
    annotations(&statement.annotation, statement.opcode.is_math(), target.hardware())
}

fn lanes(statement: &Statement, spec: &Spec, machine: &Machine) -> Result<(), String> {
    let Statement { opcode, lanes, first_lane, destination, .. } = *statement;
    // The accumulator is one register of 32-bit lanes, and an instruction starts at a half of one.
    let (simd, in_register) = (machine.simd().lanes(), machine.register_bytes() / 4);
    require!(
        first_lane % lanes.max(in_register as u8 / 2) == 0,
        "{lanes} lanes cannot start at M{first_lane}"
    );
    require!(
        statement.no_mask || u32::from(first_lane + lanes) <= simd,
        "the thread has {simd} lanes"
    );
    let accumulator = (destination.register == Register::Accumulator).then_some(in_register);
    for most in spec.lane_limit(destination.ty).into_iter().chain(accumulator) {
        require!(u32::from(lanes) <= most, "this `{}` runs on {most} lanes at most", opcode.name());
    }
    Ok(())
}

fn multiplies_integers(statement: &Statement) -> bool {
    matches!(statement.opcode, Opcode::Mul | Opcode::Mad) && !statement.destination.ty.is_float()
}

fn types(statement: &Statement, spec: &Spec, hardware: &Hardware) -> Result<(), String> {
    let (opcode, result) = (statement.opcode, statement.destination.ty);
    let (name, three_source) = (opcode.name(), statement.sources.len() == 3);
    require!(spec.types.contains(&result), "`{name}` cannot write `{}`", result.name());
    require!(hardware.wide_types || result.bytes() < 8, "the target has no 64-bit types");
    for (slot, source) in statement.sources.iter().enumerate() {
        let ty = source.ty();
        let (narrow, wide) = if ty.bytes() < result.bytes() { (ty, result) } else { (result, ty) };
        require!(hardware.wide_types || ty.bytes() < 8, "the target has no 64-bit types");
        require!(
            wide.bytes() < 8 || narrow.bytes() > 1 && narrow != Ty::Hf,
            "nothing converts directly between `{}` and `{}`",
            narrow.name(),
            wide.name()
        );
        require!(
            ty.bytes() > 1 || slot == 0 || hardware.late_bytes,
            "only the first source can be a byte"
        );
        if opcode == Opcode::Mov {
            continue;
        }
        require!(ty.is_float() == result.is_float(), "`{name}` cannot mix integers and floats");
        if ty.is_float() && ty != result && source.region().is_some() {
            require!(hardware.mixed_floats && wide == Ty::F, "the target cannot mix float sizes");
            require!(statement.lanes <= 8, "`f` and `hf` mix on eight lanes at most");
        }
        require!(
            !opcode.chooses() || source.region().is_none() || ty.bytes() == result.bytes(),
            "`{name}` does not convert"
        );
        require!(
            !three_source || hardware.free_three_source || ty.bytes() == result.bytes(),
            "the operands of a three-source instruction have one type"
        );
        require!(
            ty.bytes() >= result.bytes()
                || ty.is_float()
                || source.region().is_none()
                || three_source
                || spec.can(Ability::Extend),
            "`{name}` does not extend its sources"
        );
    }
    require!(
        opcode != Opcode::Shr || !statement.sources[0].ty().is_signed(),
        "`shr` needs an unsigned source"
    );
    if multiplies_integers(statement)
        && let [.., wide, short] = statement.sources.as_slice()
        && short.ty().bytes() > 2
    {
        require!(wide.ty().bytes() > 2, "the 16-bit factor comes last");
        require!(
            hardware.full_multiply && short.ty().bytes() == 4,
            "the target multiplies by 16 bits at most"
        );
    }
    let execution = Ty::execution_bytes(result, statement.source_types());
    require!(
        opcode != Opcode::Cmp || result.bytes() == execution,
        "`cmp` writes the type of its sources"
    );
    Ok(())
}

fn conditions(statement: &Statement, spec: &Spec) -> Result<(), String> {
    let name = statement.opcode.name();
    let (condition, predicate) = (statement.condition.is_some(), statement.predicate.is_some());
    let wide_product =
        multiplies_integers(statement) && statement.source_types().any(|ty| ty.bytes() > 2);
    match statement.opcode {
        Opcode::Cmp => require!(condition, "`cmp` needs a condition"),
        Opcode::Csel => {
            require!(condition && !predicate, "`csel` needs a condition and no predicate")
        }
        Opcode::Sel => {
            require!(condition != predicate, "`sel` needs either a condition or a predicate")
        }
        _ => require!(
            !condition || spec.can(Ability::Flag) && !multiplies_integers(statement),
            "this `{name}` cannot set a flag"
        ),
    }
    let negates_unsigned = statement.sources.iter().any(|source| {
        matches!(source, Operand::Region(region, modifiers) if modifiers.negate && region.ty.class() == TypeClass::Unsigned)
    });
    require!(!(condition && negates_unsigned), "a negated unsigned source cannot be compared");
    require!(
        !statement.saturate || spec.can(Ability::Saturate) && !wide_product,
        "this `{name}` cannot saturate"
    );
    Ok(())
}

fn modifiers(statement: &Statement, spec: &Spec, hardware: &Hardware) -> Result<(), String> {
    let name = statement.opcode.name();
    let wide_product =
        multiplies_integers(statement) && statement.source_types().any(|ty| ty.bytes() == 4);
    let negates = spec.can(Ability::Negate) && (hardware.multiply_modifiers || !wide_product);
    for source in &statement.sources {
        let Operand::Region(_, modifiers) = source else { continue };
        require!(!modifiers.invert || spec.can(Ability::Invert), "`{name}` takes no `~`");
        require!(!modifiers.is_arithmetic() || negates, "this `{name}` takes no `-` or `(abs)`");
    }
    Ok(())
}

fn immediates(statement: &Statement, spec: &Spec, hardware: &Hardware) -> Result<(), String> {
    let mut count = 0;
    for (slot, source) in statement.sources.iter().enumerate() {
        let Operand::Immediate(_, ty) = *source else { continue };
        require!(
            spec.takes_immediate(statement.opcode, statement.destination.ty, slot, ty),
            "source {slot} of this `{}` cannot be an immediate of type `{}`",
            statement.opcode.name(),
            ty.name()
        );
        count += 1;
    }
    require!(
        count <= hardware.immediates,
        "the target allows {} immediate at most",
        hardware.immediates
    );
    Ok(())
}

fn annotations(annotation: &Annotation, is_math: bool, hardware: &Hardware) -> Result<(), String> {
    if hardware.scoreboard == Scoreboard::Hardware {
        require!(*annotation == Annotation::default(), "the target has no software scoreboard");
        return Ok(());
    }
    let usage = annotation.token.map(|(_, usage)| usage);
    let (tokens, four_pipes) = (hardware.tokens, hardware.scoreboard == Scoreboard::FourPipes);
    require!(annotation.token.is_none_or(|(token, _)| token < tokens), "there are {tokens} tokens");
    let takes_token = usage == Some(TokenUse::Take);
    if four_pipes {
        require!(!takes_token, "only a `send` takes a token");
    } else {
        require!(is_math == takes_token, "`math` takes a token, and nothing else does");
    }
    if let Some((pipe, distance)) = annotation.distance {
        require!(
            (1..=MAX_DISTANCE).contains(&distance.into()),
            "a distance is from 1 to {MAX_DISTANCE}"
        );
        require!(
            four_pipes || usage != Some(TokenUse::Read),
            "a distance does not combine with `.src`"
        );
        let can_be_named = match (pipe, usage) {
            (Pipe::Implied, _) => true,
            (Pipe::Long | Pipe::Math, None) | (Pipe::All, Some(TokenUse::Written)) => four_pipes,
            (_, None) => hardware.scoreboard != Scoreboard::OnePipe,
            (_, Some(_)) => false,
        };
        require!(can_be_named, "this distance cannot name a pipe");
    }
    Ok(())
}
