//! Holds the types of a stored format to the layout that they had when it was released.
//!
//! Postcard stores fields by position and variants by index, so a sample file guards only what it happens to hold.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_reflection::{ContainerFormat, Format, Named, Tracer, TracerConfig, VariantFormat};

/// Compares types with a text that has a line for each struct and each variant.
///
/// List the root and every enum below it. A failure names the enums that were left out.
#[macro_export]
macro_rules! assert_layout {
    ($frozen:expr, [$($ty:ty),* $(,)?]) => {
        $crate::layout::compare($frozen, |tracer| { $(tracer.trace_simple_type::<$ty>().unwrap();)* })
    };
}

pub fn compare(frozen: &str, trace: impl FnOnce(&mut Tracer)) {
    let mut tracer = Tracer::new(TracerConfig::default());
    trace(&mut tracer);
    let mut present = String::new();
    for (name, container) in tracer.registry().unwrap() {
        let fields = match container {
            ContainerFormat::UnitStruct => String::new(),
            ContainerFormat::NewTypeStruct(field) => text(&field),
            ContainerFormat::TupleStruct(fields) => tuple(&fields),
            ContainerFormat::Struct(fields) => record(&fields),
            ContainerFormat::Enum(variants) => {
                for (index, Named { name: variant, value }) in variants {
                    writeln!(present, "{name} {index} = {variant}{}", payload(&value)).unwrap();
                }
                continue;
            }
        };
        writeln!(present, "{name} = {fields}").unwrap();
    }
    let [frozen, present] = [frozen, &present].map(|text| text.lines().collect::<BTreeSet<_>>());
    let lacking =
        |from: &BTreeSet<_>, all: &BTreeSet<&str>| all.difference(from).copied().collect::<Vec<_>>().join("\n");
    assert!(frozen.is_subset(&present), "stored files need these as they were:\n{}", lacking(&present, &frozen));
    assert!(present.is_subset(&frozen), "add these to the layout file:\n{}", lacking(&frozen, &present));
}

fn payload(variant: &VariantFormat) -> String {
    match variant {
        VariantFormat::Unit | VariantFormat::Variable(_) => String::new(),
        VariantFormat::NewType(field) => format!("({})", text(field)),
        VariantFormat::Tuple(fields) => tuple(fields),
        VariantFormat::Struct(fields) => format!(" {}", record(fields)),
    }
}

fn tuple(fields: &[Format]) -> String {
    format!("({})", fields.iter().map(text).collect::<Vec<_>>().join(", "))
}

fn record(fields: &[Named<Format>]) -> String {
    let fields: Vec<_> = fields.iter().map(|field| format!("{}: {}", field.name, text(&field.value))).collect();
    format!("{{ {} }}", fields.join(", "))
}

fn text(format: &Format) -> String {
    match format {
        Format::TypeName(name) => name.clone(),
        Format::Option(inner) => format!("{}?", text(inner)),
        Format::Seq(element) => format!("[{}]", text(element)),
        Format::TupleArray { content, size } => format!("[{}; {size}]", text(content)),
        Format::Tuple(fields) => tuple(fields),
        scalar => format!("{scalar:?}").to_lowercase(),
    }
}
