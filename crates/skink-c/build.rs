fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libskink.so.0");
}
