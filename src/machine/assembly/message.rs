//! Reads a `send` as far as the cycle model needs it, so that a driver's code can be timed.

use super::operand::number;
use super::require;
use crate::machine::description::REGISTERS;
use crate::machine::emitter::syntax::{Message, Service};

/// `comment` is the disassembler's, which has decoded the descriptors: `wr:2+1, rd:4; sampler`.
pub(super) fn read(
    name: &str,
    lanes: u8,
    operands: &[&str],
    comment: &str,
) -> Result<Message, String> {
    let length = |after: &str| {
        let rest =
            comment.split_once(after).ok_or("a `send` needs the comment that iga64 gives it")?.1;
        number::<u8>(rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default())
    };
    let registers = |index: usize, count: u8| {
        let name = operands.get(index).and_then(|word| word.split(':').next()?.strip_prefix('r'));
        let Some(first) = name.filter(|_| count > 0) else { return Ok(0..0) };
        let first = u32::from(number::<u8>(first)?);
        require!(first + u32::from(count) <= REGISTERS, "the message runs past the last register");
        Ok(first..first + u32::from(count))
    };
    let mentions = |words: [&str; 2]| name.ends_with(words[0]) || comment.contains(words[1]);
    let service = match () {
        _ if mentions([".smpl", "; sampler;"]) => Service::Sampler,
        _ if mentions([".urb", "; urb"]) => Service::Urb,
        _ if mentions([".rc", "; hdc.rc"]) => Service::RenderTarget,
        _ if mentions([".dcro", "; hdc.dcro"]) => Service::Constants,
        _ => Service::Data,
    };
    let payload = [registers(1, length("wr:")?)?, registers(2, length("+")?)?];
    Ok(Message { service, lanes, payload, response: registers(0, length("rd:")?)? })
}
