//! Removes secrets from command lines, since people share profiles and pages.
//!
//! A secret is recognized by its context, such as the name of its option, or by the prefix that its issuer gives it.
//! Where the context is in doubt, too much is removed rather than too little.

use crate::Profile;
use crate::text::shell_words;

/// It needs no quotes in a shell.
const REDACTED: &str = "REDACTED";

/// A name is secret if one of these is its last word, as in `--api-key` and `dbPass`.
const LAST_WORDS: [&str; 8] = ["auth", "dsn", "key", "pass", "pat", "pw", "sig", "signature"];
/// A name is also secret if it ends in one of these, as in `NPM_AUTHTOKEN`.
const ENDINGS: [&str; 10] = [
    "apikey",
    "accesskey",
    "authorization",
    "bearer",
    "cookie",
    "dbpass",
    "privatekey",
    "token",
    "_pwd",
    "-pwd",
];
/// A name is also secret if it contains one of these, as in `SECRET_KEY_BASE`, unless its last word is in `PLACES`.
const PARTS: [&str; 5] = ["credential", "passphrase", "passwd", "password", "secret"];
const PLACES: [&str; 4] = ["dir", "file", "path", "stdin"];
/// Programs that take a password with a short option, and whether the password is in the same word.
const SHORT_OPTIONS: [(&str, &str, bool); 5] = [
    ("mysql", "-p", true),
    ("mysqldump", "-p", true),
    ("mariadb", "-p", true),
    ("sshpass", "-p", false),
    ("redis-cli", "-a", false),
];
/// Credentials are looked for in this much of a URL.
const MAX_CREDENTIAL_BYTES: usize = 1024;
/// What the tokens of AWS, GitHub, GitLab, npm, Slack and Stripe begin with, and JSON Web Tokens.
const TOKEN_PREFIXES: [&str; 11] =
    ["AKIA", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "npm_", "xoxb-", "xoxp-", "sk_live_", "eyJ"];
const SHORTEST_TOKEN: usize = 20;

/// Returns a command's words without their secrets.
pub fn redact_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let (mut redacted, mut previous) = (Vec::new(), String::new());
    for word in words {
        let word = word.as_ref();
        let is_script = previous.starts_with('-') && !previous.starts_with("--") && previous.ends_with('c');
        let assigned = word
            .split_once('=')
            .filter(|(name, value)| name.chars().all(is_in_name) && is_secret(name) && !value.is_empty());
        redacted.push(match assigned {
            _ if takes_secret(&previous) && !word.starts_with('-') => REDACTED.to_owned(),
            // In a script, a space ends the value.
            Some((name, _)) if !is_script => format!("{name}={REDACTED}"),
            _ => redact_text(word),
        });
        word.clone_into(&mut previous);
    }
    redact_short_options(&mut redacted);
    redacted
}

/// Redacts the passwords of options that have no telling name, such as curl's `-u` and MySQL's `-p`.
fn redact_short_options(words: &mut [String]) {
    let (mut known, mut previous) = (None, String::new());
    for word in words {
        let user = ["--user=", "-u"]
            .iter()
            .find_map(|option| word.strip_prefix(option))
            .or(["-u", "--user"].contains(&&*previous).then_some(word));
        // Docker's user is two numbers.
        let password = user
            .and_then(|user| user.split_once(':'))
            .filter(|(_, after)| !after.chars().all(|it| it.is_ascii_digit()));
        let secret = match known {
            Some((_, option, true)) => word.strip_prefix(option),
            Some((_, option, false)) if previous == option => Some(&**word),
            _ => None,
        };
        let secret = secret
            .or(password.map(|(_, password)| password))
            .map(|secret| secret.trim_end_matches(['\'', '"', ';']));
        let span = secret
            .filter(|secret| !secret.is_empty())
            .and_then(|secret| Some((word.rfind(secret)?, secret.len())));
        let program = word.rsplit('/').next().unwrap_or_default().trim_start_matches(['\'', '"']);
        known = SHORT_OPTIONS
            .into_iter()
            .find(|(name, ..)| *name == program)
            .or(known.filter(|_| span.is_none()));
        word.clone_into(&mut previous);
        if let Some((start, length)) = span {
            word.replace_range(start..start + length, REDACTED);
        }
    }
}

/// Joins a command's words as a shell would take them, without their secrets.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    shell_words(redact_words(words))
}

/// Returns a shell command, or any other text, without its secrets.
pub fn redact_text(text: &str) -> String {
    let (mut redacted, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(is_in_name) {
        redacted += &rest[..start];
        let (name, after) = split_at_first(&rest[start..], |character| !is_in_name(character));
        if is_token(name) {
            redacted += REDACTED;
            rest = after;
            continue;
        }
        let quote = redacted.chars().next_back().filter(is_quote);
        redacted += name;
        rest = after;
        if let Some((kept, secret)) = credentials_in_url(after).or_else(|| value_of(name, quote, after)) {
            redacted += kept;
            redacted += REDACTED;
            rest = &after[kept.len() + secret.len()..];
        }
    }
    let mut words = Vec::from_iter((redacted + rest).split(' ').map(str::to_owned));
    redact_short_options(&mut words);
    words.join(" ")
}

/// Redacts the command lines of a profile that another tool or an older release saved.
pub fn redact_profile(profile: &mut Profile) {
    profile.run.command = redact_words(&profile.run.command);
    let traced =
        profile.trace.iter_mut().flat_map(|trace| &mut trace.threads).map(|thread| &mut thread.process);
    for process in profile.threads.iter_mut().map(|thread| &mut thread.process).chain(traced) {
        *process = redact_text(process);
    }
}

/// `after` follows a URL's scheme. Returns what comes before the credentials there, and the credentials.
fn credentials_in_url(after: &str) -> Option<(&str, &str)> {
    let url = after.strip_prefix("://")?;
    let (url, _) = split_at_first(&url[..url.floor_char_boundary(MAX_CREDENTIAL_BYTES)], |it| {
        it.is_whitespace() || is_quote(&it)
    });
    // People do not always escape a slash in a password. Without a password, an `@` after a slash is in the path.
    let (first, _) = split_at_first(url, |it| "/?#".contains(it));
    let has_password =
        first.split_once(':').is_some_and(|(_, port)| !port.chars().all(|it| it.is_ascii_digit()));
    let (credentials, _) = first.rsplit_once('@').or_else(|| url.split_once('@').filter(|_| has_password))?;
    let user_bytes = credentials.find(':').map_or(0, |colon| colon + 1);
    (credentials != "git").then(|| (&after[.."://".len() + user_bytes], &credentials[user_bytes..]))
}

/// If `name` is secret, returns what separates it from its value, and the value. `quote` is what the name follows.
fn value_of<'a>(name: &str, quote: Option<char>, after: &'a str) -> Option<(&'a str, &'a str)> {
    if !is_secret(name) {
        return None;
    }
    // A key in JSON has a closing quote.
    let (quote, unquoted) = match quote.and_then(|quote| after.trim_start_matches('\\').strip_prefix(quote)) {
        Some(unquoted) if unquoted.trim_start().starts_with(':') => (None, unquoted.trim_start()),
        _ => (quote, after),
    };
    let is_json = unquoted.len() < after.len();
    let is_header = unquoted.starts_with(": ") && !is_json;
    let value = match unquoted.chars().next()? {
        '=' => &unquoted[1..],
        ':' if is_json || is_header || name.contains('-') || name == "Authorization" => {
            unquoted[1..].trim_start()
        }
        ' ' if takes_secret(name) || name == "Bearer" => {
            Some(unquoted.trim_start()).filter(|it| !it.starts_with('-'))?
        }
        _ => return None,
    };
    // The first two are quotes within a quoted word.
    let opening = [r"'\''", "\\\"", "'", "\""]
        .into_iter()
        .find(|opening| value.starts_with(opening))
        .unwrap_or_default();
    let (own_quote, value) = (opening.chars().next(), &value[opening.len()..]);
    let ends = |character: char| match own_quote.or(quote) {
        _ if value.starts_with(REDACTED) => !character.is_ascii_uppercase(),
        Some(quote) => character == quote,
        None if is_header => character == '\n',
        None => character.is_whitespace() || is_quote(&character) || "&;|".contains(character),
    };
    let (secret, _) = split_at_first(value, ends);
    (!secret.is_empty()).then(|| (&after[..after.len() - value.len()], secret))
}

/// Whether the word after this option is a secret.
fn takes_secret(option: &str) -> bool {
    option.starts_with('-')
        && !option.starts_with("--no-")
        && option.chars().all(is_in_name)
        && is_secret(option)
}

fn is_secret(name: &str) -> bool {
    let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_');
    let word_starts = name.as_bytes().array_windows().rposition(|[one, next]| {
        !one.is_ascii_alphanumeric() || (one.is_ascii_lowercase() && next.is_ascii_uppercase())
    });
    let lower = name.to_ascii_lowercase();
    let last_word = lower.get(word_starts.map_or(0, |index| index + 1)..).unwrap_or_default();
    LAST_WORDS.contains(&last_word)
        || ENDINGS.iter().any(|ending| lower.ends_with(ending))
        || (PARTS.iter().any(|part| lower.contains(part)) && !PLACES.contains(&last_word))
}

fn is_token(name: &str) -> bool {
    let is_mixed =
        name.contains(|it: char| it.is_ascii_digit()) && name.contains(|it: char| it.is_ascii_uppercase());
    name.len() >= SHORTEST_TOKEN && is_mixed && TOKEN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn is_quote(character: &char) -> bool {
    "'\"".contains(*character)
}

fn split_at_first(text: &str, ends: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words are separated by `|`, and `§` stands for a secret.
    const SECRETS: [&str; 28] = [
        "env|SECRET_KEY_BASE=§|DB_PASSWORD_PROD=§|TOKEN2=§|DBPASS=§|rails",
        "node|--db-pwd=§",
        "curl|--user=ada:§|-uada:§",
        "sh|-c|curl -u ada:§ localhost",
        "env|A=1|mysql|-p§",
        "sh|-c|sshpass -p § ssh -p 22 host",
        "bash|-lc|TOKEN=§ npm start",
        r#"curl|-d|{"password" : "§"}"#,
        "node|app.js|--token=§",
        "node|app.js|--api-key|§|--port|80",
        "node|app.js|--dbPass=§",
        "env|PGPASSWORD=§|NODE_ENV=production|psql",
        "env|AWS_SECRET_ACCESS_KEY=§|aws",
        "java|-Dspring.datasource.password=§",
        "npm|--//registry.example/:_authToken=§",
        "psql|postgres://app:§@db:5432/shop",
        "node|--url=https://§@example.com/a@b",
        "curl|https://example.com/?page=2&access_token=§&sort=up",
        "curl|-H|Authorization: §|-H|Accept: text/html",
        "curl|-u|ada:§",
        r#"curl|-d|{"user":"ada","password":"§"}"#,
        "sh|-c|TOKEN=§ npm start",
        "sh|-c|deploy --password '§' && echo done",
        "sh|-c|curl -H 'X-Api-Key: §' localhost",
        "sh|-c|a --secret=\"§\"; b",
        "/usr/bin/mysql|-p§|shop",
        "sshpass|-p|§|ssh|host",
        "redis-cli|-a|§|ping",
    ];

    #[test]
    fn secrets_are_removed_and_the_rest_stays() {
        for case in SECRETS {
            let redacted = redact_words(case.replace('§', "hunter2é").split('|'));
            assert_eq!(redacted.join("|"), case.replace('§', REDACTED));
            assert_eq!(redact_words(&redacted), redacted);
            assert_eq!(redact_text(&shell_words(&redacted)), shell_words(&redacted));
        }
        assert_eq!(redact_words(["--password=two words;&"]), ["--password=REDACTED"]);
        assert_eq!(redact_text("a '--password=two words' b"), "a '--password=REDACTED' b");
        assert_eq!(redact_text("redis://:a/b@cache"), "redis://:REDACTED@cache");
        assert_eq!(redact_text(&format!("gh ghp_{} a", "Ab1".repeat(12))), "gh REDACTED a");
    }

    #[test]
    fn ordinary_commands_are_unchanged() {
        for command in [
            "jest --passWithNoTests src/auth.test.ts --max-tokens=100 --no-auth app.js",
            "node --token-file /run/token --keyboard=us PWD=/srv monkey=1 --author ada",
            "git clone ssh://git@example.com/a.git http://localhost:4873/@scope/name",
            "docker run -u 1000:1000 gunicorn auth:app artisan key:generate --password-file /run/a",
            "npm_package_version_of_this_one=1 --password --verbose --token=",
        ] {
            assert_eq!(redact_words(command.split(' ')).join(" "), command);
            assert_eq!(redact_text(command), command);
        }
    }

    #[test]
    fn any_text_can_be_redacted() {
        let pieces = ["token", "--key", "=", ":", "://", "@", "'", "\"", " ", "é", "/", "Bearer", REDACTED];
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text = String::from_iter((0..10).map(|_| pieces[random.usize(..pieces.len())]));
            assert!(redact_text(&format!("--token=hunter2 {text}")).starts_with("--token=REDACTED "));
            assert_eq!(redact_words([&text, &text]).len(), 2);
        }
    }
}
