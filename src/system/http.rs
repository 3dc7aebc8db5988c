//! What every HTTP client here starts from.

/// Without `has_tls` the system's roots are not loaded, which fails on a machine that has none.
pub fn client(has_tls: bool) -> reqwest::ClientBuilder {
    // This fails only where a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a plain C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if has_tls { builder } else { builder.tls_certs_only([]) }
}
