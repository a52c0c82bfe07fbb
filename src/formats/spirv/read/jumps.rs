//! Removes early returns, so that a function's statements can stand in for a call, and the
//! `continue`s that are easy to remove.
//!
//! As in Mesa, what follows an `if` that returns moves into its other arm. Where that cannot be
//! done, a flag guards the rest, and leaves loops and switches one by one.

use super::structure::{Condition, Stmt, all_within};
use crate::formats::spirv::binary::Id;
use crate::formats::spirv::{MAX_NESTING, Stop};

/// Lowers the returns of the function that starts at the word `offset`.
pub(super) fn lower_returns(stmts: &mut Vec<Stmt>, offset: usize) -> Result<(), Stop> {
    lower_at(stmts, MAX_NESTING).ok_or(Stop::too_deep(offset))
}

fn may_return(stmt: &Stmt) -> bool {
    all_within(&[std::slice::from_ref(stmt)]).any(|stmt| matches!(stmt, Stmt::Return(_)))
}

fn never_falls_through(stmts: &[Stmt]) -> bool {
    stmts.iter().any(|stmt| match stmt {
        Stmt::Return(_) | Stmt::Terminate(_) | Stmt::Jump(_) => true,
        Stmt::If { arms, .. } => arms.iter().all(|arm| never_falls_through(arm)),
        _ => false,
    })
}

/// Moves what follows an `if` that continues into its other arm, at most `room` levels deep.
pub(super) fn lower_continues(body: &mut Vec<Stmt>, target: Id, room: usize) {
    let is_continue = |stmt: &Stmt| matches!(*stmt, Stmt::Jump(label) if label == target);
    let may_continue = |stmt: &Stmt| all_within(&[std::slice::from_ref(stmt)]).any(is_continue);
    let Some(first) = body.iter().position(may_continue).filter(|_| room > 0) else { return };
    let mut rest = body.split_off(first + 1);
    match &mut body[first] {
        Stmt::Jump(_) => return body.truncate(first),
        Stmt::If { arms, .. } => {
            if let Some(ending) = arms.iter().position(|arm| never_falls_through(arm)) {
                arms[1 - ending].append(&mut rest);
            }
            arms.iter_mut()
                .filter(|_| rest.is_empty())
                .for_each(|arm| lower_continues(arm, target, room - 1));
        }
        _ => {}
    }
    body.append(&mut rest);
}

fn if_returned<'a>(then: Vec<Stmt<'a>>, otherwise: Vec<Stmt<'a>>) -> Stmt<'a> {
    Stmt::If { condition: Condition::Returned, control: 0, arms: [then, otherwise] }
}

/// Outside any loop or switch. `None` if the result would nest more than `room` levels deep.
fn lower_at(stmts: &mut Vec<Stmt>, room: usize) -> Option<()> {
    let Some(first) = stmts.iter().position(may_return) else { return Some(()) };
    let room = room.checked_sub(1)?;
    let mut rest = stmts.split_off(first + 1);
    match &mut stmts[first] {
        &mut Stmt::Return(value) => {
            stmts[first] = Stmt::SetResult(value);
            rest.clear();
        }
        Stmt::If { arms, .. } => {
            if let Some(ending) = arms.iter().position(|arm| never_falls_through(arm)) {
                arms[1 - ending].append(&mut rest);
            }
            arms.iter_mut().try_for_each(|arm| lower_at(arm, room))?;
        }
        breakable => lower_construct(breakable),
    }
    if !rest.is_empty() {
        lower_at(&mut rest, room)?;
        stmts.push(if_returned(Vec::new(), rest));
    }
    Some(())
}

fn lower_construct(stmt: &mut Stmt) {
    match stmt {
        Stmt::Loop(found) => break_out(&mut found.body, found.merge),
        Stmt::Switch { merge, cases, .. } => {
            cases.iter_mut().for_each(|case| break_out(&mut case.body, *merge))
        }
        _ => {}
    }
}

/// Inside the loop or switch that ends at `merge`.
fn break_out(stmts: &mut Vec<Stmt>, merge: Id) {
    for mut stmt in std::mem::take(stmts) {
        match &mut stmt {
            &mut Stmt::Return(value) => stmts.extend([Stmt::SetResult(value), Stmt::Jump(merge)]),
            Stmt::If { arms, .. } => {
                arms.iter_mut().for_each(|arm| break_out(arm, merge));
                stmts.push(stmt);
            }
            inner => {
                let check =
                    may_return(inner).then(|| if_returned(vec![Stmt::Jump(merge)], Vec::new()));
                lower_construct(inner);
                stmts.extend(std::iter::once(stmt).chain(check));
            }
        }
    }
}
