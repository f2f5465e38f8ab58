//! Instructions as words.

use spirv::Op;

use super::Result;

pub type Id = u32;

#[derive(Clone, Copy)]
pub struct Inst<'w> {
    pub op: Op,
    /// The operands, with the result's type and id first if there are any.
    pub words: &'w [u32],
}

impl Inst<'_> {
    /// Names this instruction in an error.
    pub fn blame(self, cause: String) -> String {
        format!("Op{:?}: {cause}", self.op)
    }
}

/// The instructions of a module, but for those that mean nothing and may come anywhere.
pub fn split(mut words: &[u32]) -> Result<Vec<Inst<'_>>> {
    let mut insts = Vec::new();
    while let Some(&first) = words.first() {
        let op = Op::from_u32(first & 0xffff).ok_or_else(|| format!("the opcode {} is unknown", first & 0xffff))?;
        let Some(([_, operands @ ..], rest)) = words.split_at_checked(first as usize >> 16) else {
            return Err(format!("an Op{op:?} has a wrong length"));
        };
        let is_promise = matches!(op, Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL);
        if !is_promise && !matches!(op, Op::Nop | Op::Line | Op::NoLine) {
            insts.push(Inst { op, words: operands });
        }
        words = rest;
    }
    Ok(insts)
}

/// The first `N` operands, and the rest.
pub fn take_rest<const N: usize>(words: &[u32]) -> Result<([u32; N], &[u32])> {
    words.split_first_chunk().map(|(first, rest)| (*first, rest)).ok_or_else(|| "an operand is missing".into())
}

pub fn take<const N: usize>(words: &[u32]) -> Result<[u32; N]> {
    take_rest(words).map(|(first, _)| first)
}

/// The literal string at the start of `words`.
pub fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A literal number of one or two words.
pub fn number(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |bits, &word| bits << 32 | u64::from(word))
}
