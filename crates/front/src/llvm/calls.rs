//! Reads calls: of functions and of `printf`.

use clutch_ir::{Op, Type};
use clutch_settings::VENDOR;
use smallvec::smallvec;

use super::codes::ValueKind;
use super::function::Reader;
use super::handles::Value;
use super::{Result, types, unsupported};
use crate::builder::Parts;
use crate::mangle::Sign;
use crate::printf;

impl<'m> Reader<'_, 'm> {
    pub fn call(&mut self, inst: Value<'m>) -> Result<Parts> {
        let count = inst.operands().len() - 1;
        let callee = inst.operand(count);
        match callee.kind() {
            ValueKind::Function => {}
            ValueKind::Assembly if VENDOR.has("native") => {
                return unsupported(format_args!(
                    "inline assembly (the program may have chosen it because {}=native names the GPU's maker)",
                    VENDOR.name
                ));
            }
            ValueKind::Assembly => return unsupported("inline assembly"),
            _ => return unsupported("a call through a pointer or an alias"),
        }
        let name = callee.name();
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            return self.intrinsic(inst, intrinsic);
        }
        let result = types::single(inst.ty())?;
        // The variables of a program go away with it, and no kernel could see what their destructors do.
        if name == "__cxa_atexit" {
            return Ok(smallvec![self.out.constant(result, 0)]);
        }
        let mut args = self.operands(inst, count, Sign::Unsigned)?;
        // Programs take `long long` for 64 bits, and `%lld` shows that many.
        for (arg, _) in
            args.iter_mut().zip(inst.operands()).filter(|(_, arg)| name == "printf" && types::is_wide(arg.ty()))
        {
            *arg = self.out.lane(*arg, 0);
        }
        Ok(smallvec![match (&*name, &args[..]) {
            ("printf", &[format, ref rest @ ..]) if callee.is_declaration() =>
                printf::lower(&mut self.out, format, rest),
            ("__translate_sampler_initializer", &[flags]) => self.out.resize(flags, Type::HANDLE, Sign::Unsigned),
            _ => {
                let id = self.symbols.function(self.out.unit, callee)?;
                self.out.emit(Op::Call(id), result, &args)
            }
        }])
    }
}
