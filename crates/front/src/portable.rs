//! A program as any OpenCL driver can build it anywhere: with no files to find and no quotes to interpret.

use clutch_ir::Target;

use crate::capabilities::Dialect;
use crate::clang::{BYTE_ORDER_MARK, Job};
use crate::compile::{compile_cached, reaches_outside};
use crate::{Clang, Failure, Header, Options};

/// One text that means what `source` does with these headers and options, given [`Options::portable_flags`].
///
/// Where files are included, each `#if` is settled as on `target`. Source whose files cannot be found stays as it is.
pub fn portable_source(source: &[u8], headers: &[Header<'_>], options: &Options, target: &Target) -> Vec<u8> {
    let (source, dialect) = (source.strip_prefix(BYTE_ORDER_MARK).unwrap_or(source), Dialect::of(target));
    let build = |options: &Options| compile_cached(source, headers, options, &dialect).map(|_| options.clone());
    let settled = options.has_quotes().then(|| options.settle_quotes(build).ok()).flatten();
    let options = settled.as_ref().unwrap_or(options);

    let inline = || -> Result<_, Failure> {
        Job::without_prelude(Clang::find()?, source, headers, options, &dialect)?.inline_includes()
    };
    let inlined = reaches_outside(source).then(inline).and_then(Result::ok);
    let mut text = options.directives();
    if !text.is_empty() {
        text.extend(b"#line 1\n");
    }
    text.extend(inlined.as_deref().unwrap_or(source));
    text
}
