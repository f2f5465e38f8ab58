//! The attribute that makes a C entry point from a plain Rust function.

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{FnArg, GenericArgument, Ident, ItemFn, Pat, PathArguments, ReturnType, Token, Type, parse_macro_input};

/// `#[entry_point(clName)]` adds a C function of that name, which calls the Rust one through `api::entry::call`.
/// A second word names its `api::entry::Reach`, if that is not `Drivers`.
///
/// A parameter of one of these types stands for several C parameters:
///
/// | Rust | C |
/// |---|---|
/// | `List<T>` | `cl_uint count, const T *items` |
/// | `OutList<T>` | `cl_uint capacity, T *items, cl_uint *count` |
/// | `Info` | `size_t capacity, void *value, size_t *size` |
///
/// The return type decides how errors leave:
///
/// | Rust | C |
/// |---|---|
/// | `Result<()>`, `Result<Answered>` | returns the status |
/// | `Result<Unchecked<T>>` | returns `T`, which is null after an error |
/// | any other `Result<T>` | returns `T`, and takes a last parameter `cl_int *errcode_ret` |
#[proc_macro_attribute]
pub fn entry_point(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut words =
        parse_macro_input!(attribute with Punctuated::<Ident, Token![,]>::parse_separated_nonempty).into_iter();
    let (c_name, reach) = (words.next(), words.next().unwrap_or_else(|| format_ident!("Drivers")));
    let function = parse_macro_input!(item as ItemFn);
    let rust_name = &function.sig.ident;

    let (mut names, mut c_parameters, mut conversions) = (Vec::new(), Vec::new(), Vec::new());
    let mut subject = quote!(None);
    for parameter in &function.sig.inputs {
        let FnArg::Typed(parameter) = parameter else { panic!("an entry point takes no `self`") };
        let (Pat::Ident(pattern), ty) = (&*parameter.pat, &*parameter.ty) else {
            panic!("each parameter needs a name")
        };
        let name = format_ident!("{}", pattern.ident.to_string().trim_start_matches('_'));
        let (type_name, item) = split(ty);
        let parts = match type_name.as_str() {
            "List" => vec![quote!(u32), quote!(*const #item)],
            "OutList" => vec![quote!(u32), quote!(*mut #item), quote!(*mut u32)],
            "Info" => vec![quote!(usize), quote!(*mut ::std::ffi::c_void), quote!(*mut usize)],
            _ => Vec::new(),
        };
        if parts.is_empty() {
            c_parameters.push(quote!(#name: #ty));
        } else {
            let part_names: Vec<_> = (0..parts.len()).map(|index| format_ident!("{name}_{index}")).collect();
            c_parameters.push(quote!(#(#part_names: #parts),*));
            conversions.push(quote!(let #name = unsafe { <#ty>::from_c(#(#part_names),*) };));
        }
        if names.is_empty() && type_name == "Handle" {
            subject = quote!(crate::api::entry::Subject::context(#name));
        }
        names.push(name);
    }

    let ReturnType::Type(_, result) = &function.sig.output else { panic!("an entry point returns a `Result`") };
    let value = split(result).1.expect("an entry point returns a `Result`");
    let (c_return, finish) = match (value, split(value)) {
        (Type::Tuple(_), _) => (quote!(i32), quote!(crate::api::entry::status(&result))),
        (_, (name, _)) if name == "Answered" => (quote!(i32), quote!(crate::api::entry::status(&result))),
        (_, (name, inner)) if name == "Unchecked" => (quote!(#inner), quote!(result.unwrap_or_default().0)),
        _ => {
            c_parameters.push(quote!(errcode_ret: crate::api::params::Out<i32>));
            let returned = quote!(<#value as crate::api::entry::Returned>::C);
            (returned, quote!(crate::api::entry::value(result, errcode_ret)))
        }
    };

    quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        /// # Safety
        /// The arguments must be what the OpenCL specification asks for, as far as Clutch cannot check that.
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub unsafe extern "C" fn #c_name(#(#c_parameters),*) -> #c_return {
            #(#conversions)*
            let result = crate::api::entry::call(
                stringify!(#c_name),
                crate::api::entry::Reach::#reach,
                &[#((stringify!(#names), &#names)),*],
                || #subject,
                || #rust_name(#(#names),*),
            );
            #finish
        }
    }
    .into()
}

/// The name of a type, and its first type argument.
fn split(ty: &Type) -> (String, Option<&Type>) {
    let Type::Path(path) = ty else { return (String::new(), None) };
    let last = path.path.segments.last().expect("a path has a segment");
    let argument = match &last.arguments {
        PathArguments::AngleBracketed(arguments) => arguments.args.first(),
        _ => None,
    };
    (last.ident.to_string(), if let Some(GenericArgument::Type(inner)) = argument { Some(inner) } else { None })
}
