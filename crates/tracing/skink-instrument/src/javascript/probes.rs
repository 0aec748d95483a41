//! The text of the probes. They call the *runtime*: the object that `skink-trace-agent/js/probes.js` creates.

/// The runtime's global name.
pub const RUNTIME: &str = "__skink";

/// How every prologue begins, after a semicolon.
pub const MARK: &str = "const __skink";

/// The activation that is used where the runtime is missing. It does nothing.
const IDLE: &str = "{pause:v=>v,wake:v=>v,iterate:v=>v,stream:v=>v,end(){}}";

/// The probes of one function.
#[derive(Clone)]
pub enum Probes {
    /// The function runs to its end, and keeps a token for its exit in a constant.
    Plain { id: u32 },
    /// The function may be suspended, and keeps an activation in the constant with this name.
    Suspendable { activation: String },
}

impl Probes {
    pub fn plain(id: u32, runtime: &str) -> (Self, String) {
        let prologue = format!(";{MARK}T=typeof {runtime}==\"object\"&&{runtime}.enter({id});");
        (Probes::Plain { id }, prologue)
    }

    /// `start` is the runtime's method that makes the activation.
    pub fn suspendable(id: u32, runtime: &str, start: &str) -> (Self, String) {
        // Scripts share one scope, so the name is this function's own.
        let activation = format!("{RUNTIME}A{id}");
        let prologue =
            format!(";const {activation}=typeof {runtime}==\"object\"?{runtime}.{start}({id}):{IDLE};");
        (Probes::Suspendable { activation }, prologue)
    }

    /// Returns the expression that leaves the function.
    pub fn exit(&self, runtime: &str) -> String {
        match self {
            Probes::Plain { .. } => format!("{RUNTIME}T&&{runtime}.exit({RUNTIME}T)"),
            Probes::Suspendable { activation } => format!("{activation}.end()"),
        }
    }

    /// Returns the statement for where an exception is caught. It closes the calls that the exception left without a
    /// probe.
    pub fn landing(&self, runtime: &str) -> String {
        match self {
            Probes::Plain { id } => format!("{RUNTIME}T&&{runtime}.land({RUNTIME}T,{id});"),
            Probes::Suspendable { activation } => format!("{activation}.wake();"),
        }
    }
}

/// Returns a last parameter that counts a generator's call, since its body does not run until it is resumed.
pub fn counting_parameter(id: u32, runtime: &str) -> String {
    format!("...{{[typeof {runtime}==\"object\"&&{runtime}.call({id})]:{RUNTIME}G}}")
}
