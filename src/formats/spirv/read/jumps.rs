//! Lowers early returns, so that a function can be inlined, and removes simple `continue`s and
//! `break`s.
//!
//! As in Mesa, the code after an `if` that returns moves into the other arm. Where that is
//! impossible, the return sets a flag, which guards the remaining code and breaks out of each
//! enclosing loop and switch. Both methods add a level of nesting per return, so beyond a limit the
//! remaining returns become `break`s out of a switch with one case.

use super::structure::{Case, Condition, Stmt, Switch, all_within};
use crate::formats::spirv::binary::Id;

/// The levels of nesting that lowering `continue`s may add to a loop's body.
const CONTINUE_NESTING: usize = 4;
/// The levels of nesting that lowering returns may add to a function's body.
const RETURN_NESTING: usize = 32;

/// Lowers the jumps in the statements of this function.
pub(super) fn lower(stmts: &mut Vec<Stmt>, function: Id) {
    lower_local_jumps(stmts);
    lower_returns(stmts, function, RETURN_NESTING);
}

fn lower_local_jumps(stmts: &mut Vec<Stmt>) {
    for stmt in stmts {
        match stmt {
            Stmt::If { arms, .. } => arms.iter_mut().for_each(lower_local_jumps),
            Stmt::Loop(found) => {
                lower_local_jumps(&mut found.body);
                lower_local_jumps(&mut found.continuing);
                lower_jumps_to_end(&mut found.body, found.continue_target, CONTINUE_NESTING);
            }
            Stmt::Switch(Switch { selector, merge, cases, .. }) => {
                cases.iter_mut().for_each(|case| lower_local_jumps(&mut case.body));
                // This is the form that `spirv-opt` gives to early returns.
                if selector.is_none() {
                    lower_jumps_to_end(&mut cases[0].body, *merge, RETURN_NESTING);
                }
            }
            _ => {}
        }
    }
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

/// Removes jumps to `target`, the block after `body`. The code after an `if` that jumps moves into
/// the other arm, which adds at most `room` levels of nesting.
fn lower_jumps_to_end(body: &mut Vec<Stmt>, target: Id, room: usize) {
    let is_jump = |stmt: &Stmt| matches!(*stmt, Stmt::Jump(label) if label == target);
    let may_jump = |stmt: &Stmt| all_within(&[std::slice::from_ref(stmt)]).any(is_jump);
    let Some(first) = body.iter().position(may_jump).filter(|_| room > 0) else { return };
    let mut rest = body.split_off(first + 1);
    match &mut body[first] {
        Stmt::Jump(_) => return body.truncate(first),
        Stmt::If { arms, .. } => {
            if let Some(ending) = arms.iter().position(|arm| never_falls_through(arm)) {
                arms[1 - ending].append(&mut rest);
            }
            arms.iter_mut()
                .filter(|_| rest.is_empty())
                .for_each(|arm| lower_jumps_to_end(arm, target, room - 1));
        }
        _ => {}
    }
    body.append(&mut rest);
}

fn if_returned<'a>(then: Vec<Stmt<'a>>, otherwise: Vec<Stmt<'a>>) -> Stmt<'a> {
    Stmt::If { condition: Condition::Returned, control: 0, arms: [then, otherwise] }
}

/// Lowers the returns of statements that are outside any loop or switch.
fn lower_returns(stmts: &mut Vec<Stmt>, function: Id, room: usize) {
    let Some(first) = stmts.iter().position(may_return) else { return };
    if room == 0 {
        let mut body = stmts.split_off(first);
        // No block has the function's id, so it is free to label the end of the switch.
        break_out(&mut body, function);
        let cases = vec![Case { is_default: true, body, ..Case::default() }];
        return stmts.push(Stmt::Switch(Switch {
            selector: None,
            control: 0,
            merge: function,
            cases,
        }));
    }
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
            arms.iter_mut().for_each(|arm| lower_returns(arm, function, room - 1));
        }
        breakable => lower_construct(breakable),
    }
    if !rest.is_empty() {
        lower_returns(&mut rest, function, room - 1);
        stmts.push(if_returned(Vec::new(), rest));
    }
}

fn lower_construct(stmt: &mut Stmt) {
    match stmt {
        Stmt::Loop(found) => break_out(&mut found.body, found.merge),
        Stmt::Switch(Switch { merge, cases, .. }) => {
            cases.iter_mut().for_each(|case| break_out(&mut case.body, *merge))
        }
        _ => {}
    }
}

/// Lowers the returns of statements that are inside the loop or switch that ends at `merge`.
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
