//! The `trace` attribute. A procedural macro cannot name the crate that re-exports it, so each has its own.

#![forbid(unsafe_code)]

use proc_macro::TokenStream;
use proc_macro2::{TokenStream as Tokens, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Block, Error, ImplItem, Item, ReturnType, Signature, parse_quote};

/// Puts an entry and an exit probe in a function, or in each function of an `impl` block or an inline module.
///
/// An `async fn` is entered when it is first polled, and collects no time while it is pending.
#[proc_macro_attribute]
pub fn trace_for_skink(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(&quote!(::skink::probe), arguments, item)
}

/// Puts an entry and an exit probe in a function, or in each function of an `impl` block or an inline module.
///
/// An `async fn` is entered when it is first polled, and collects no time while it is pending.
#[proc_macro_attribute]
pub fn trace(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(&quote!(::skink_probe), arguments, item)
}

fn expand(library: &Tokens, arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = syn::parse_macro_input!(item as Item);
    let complaint = match &item {
        _ if !arguments.is_empty() => "`trace` takes no arguments",
        Item::Fn(function) if function.sig.constness.is_some() => "a `const fn` cannot be traced",
        Item::Fn(_) | Item::Impl(_) | Item::Mod(syn::ItemMod { content: Some(_), .. }) => {
            add_to_item(library, &mut item);
            return item.into_token_stream().into();
        }
        _ => "`trace` goes on a function, an `impl` block or an inline module",
    };
    let error = Error::new(proc_macro2::Span::call_site(), complaint).into_compile_error();
    quote!(#error #item).into()
}

fn add_to_item(library: &Tokens, item: &mut Item) {
    match item {
        Item::Fn(function) => add_to_function(library, &function.sig, &mut function.block),
        Item::Impl(block) => {
            for item in &mut block.items {
                if let ImplItem::Fn(method) = item {
                    add_to_function(library, &method.sig, &mut method.block);
                }
            }
        }
        Item::Mod(module) => {
            module.content.iter_mut().flat_map(|(_, items)| items).for_each(|item| add_to_item(library, item))
        }
        _ => {}
    }
}

fn add_to_function(library: &Tokens, signature: &Signature, body: &mut Block) {
    // An attribute on an enclosing item may have added the probe already.
    let has_probe = matches!(body.stmts.first(), Some(syn::Stmt::Item(Item::Static(first))) if first.ident == "__SKINK_PROBE");
    if has_probe || signature.constness.is_some() {
        return;
    }
    let line = quote_spanned!(signature.ident.span()=> ::core::line!());
    let probe = parse_quote! {
        static __SKINK_PROBE: #library::Probe =
            #library::Probe::in_function(|| ::core::any::type_name_of_val(&|| ()), ::core::file!(), #line);
    };
    let statements = std::mem::take(&mut body.stmts);
    body.stmts.push(probe);
    if signature.asyncness.is_none() {
        body.stmts.push(parse_quote!(let __skink_call = __SKINK_PROBE.call();));
        return body.stmts.extend(statements);
    }
    // The first `return` settles an async block's type, so that the others can be coerced to it.
    let hint = match &signature.output {
        ReturnType::Type(_, output) if can_be_named(output.to_token_stream()) => {
            quote!(if let ::core::option::Option::Some(never) = ::core::option::Option::None::<#output> { return never; })
        }
        _ => quote!(),
    };
    let traced = parse_quote!(__SKINK_PROBE.trace(async { #hint #(#statements)* }).await);
    body.stmts.push(syn::Stmt::Expr(traced, None));
}

fn can_be_named(output: Tokens) -> bool {
    output.into_iter().all(|token| match token {
        TokenTree::Group(group) => can_be_named(group.stream()),
        TokenTree::Ident(word) => word != "impl",
        TokenTree::Punct(mark) => mark.as_char() != '!',
        TokenTree::Literal(_) => true,
    })
}
