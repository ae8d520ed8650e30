#include "core/base/secrets.h"

#include <glib.h>
#include <string.h>

// Issued tokens are long; this keeps a path such as "hf_cache" from matching a prefix.
enum {
    SHORTEST_TOKEN = 20,
    LONGEST_NAME = 128
};

static bool is_secret_word(const char *word)
{
    static const char *const words[] = {"auth", "authorization", "cookie", "dsn", "key",
                                        "keys", "pass",          "pat",    "pwd", NULL};
    static const char *const endings[] = {"apikey", "credential", "credentials", "passphrase",
                                          "passwd", "password",   "secret",      "secrets",
                                          "token",  "accesskey",  "privatekey",  "secretkey"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (g_str_has_suffix(word, endings[i]))
            return true;
    }
    return g_strv_contains(words, word);
}

// Whole words are compared, so --max-tokens and TOKENIZERS_PARALLELISM stay.
static bool is_secret_name(const char *name)
{
    if (g_str_equal(name, "PWD"))
        return false;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_auto(GStrv) words = g_strsplit(g_strcanon(lower, G_CSET_a_2_z, ' '), " ", 0);
    for (char **word = words; *word; word++) {
        if (is_secret_word(*word))
            return true;
    }
    return false;
}

static bool is_issued_token(const char *value)
{
    static const char *const prefixes[] = {"AKIA", "ASIA",        "Bearer ", "eyJ", "ghp_", "gho_",
                                           "ghs_", "github_pat_", "glpat-",  "hf_", "sk-",  "xox"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(value, prefixes[i]) && strlen(value) >= SHORTEST_TOKEN)
            return true;
    }
    return strstr(value, "PRIVATE KEY-----") != NULL;
}

static bool has_url_password(const char *value)
{
    for (const char *at = value; (at = strstr(at, "://"));) {
        at += strlen("://");
        size_t length = strcspn(at, "@/ ");
        if (at[length] == '@' && (memchr(at, ':', length) || length >= SHORTEST_TOKEN))
            return true;
    }
    return false;
}

// A longer text, such as a shell command or JAVA_OPTS, may hold NAME=VALUE or --name VALUE.
static bool has_secret_setting(const char *value)
{
    for (const char *end = value; (end = strpbrk(end, "= ")); end++) {
        const char *start = end;
        while (start > value && end - start < LONGEST_NAME &&
               (g_ascii_isalnum(start[-1]) || strchr("_-.", start[-1])))
            start--;
        if (*end == ' ' && !g_str_has_prefix(start, "--"))
            continue;
        g_autofree char *name = g_strndup(start, end - start);
        if (is_secret_name(name))
            return true;
    }
    return false;
}

bool sonde_looks_secret(const char *name, const char *value)
{
    return (name && is_secret_name(name)) ||
           (value &&
            (is_issued_token(value) || has_url_password(value) || has_secret_setting(value)));
}

static void redact_text(json_t *text, const char *name)
{
    const char *value = json_string_value(text);
    if (!*value || !sonde_looks_secret(name, value))
        return;
    // Of NAME=VALUE, the name is worth keeping.
    size_t length = strspn(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.");
    g_autofree char *own_name = g_strndup(value, length);
    bool keeps_name = !name && value[length] == '=' && !is_issued_token(own_name);
    g_autofree char *redacted =
        g_strconcat(keeps_name ? own_name : "", keeps_name ? "=" : "", SONDE_REDACTED, NULL);
    json_string_set(text, redacted);
}

static void redact(json_t *value, const char *name)
{
    const char *key, *option = NULL;
    size_t index;
    json_t *member;
    if (json_is_string(value))
        redact_text(value, name);
    bool is_secret = name && is_secret_name(name);
    json_object_foreach (value, key, member)
        redact(member, is_secret ? name : key);
    json_array_foreach (value, index, member) {
        const char *text = json_string_value(member);
        bool is_option = text && text[0] == '-';
        redact(member, is_secret ? name : is_option ? NULL : option);
        text = json_string_value(member);
        option = is_option && !strchr(text, '=') ? text : NULL;
    }
}

void sonde_redact(json_t *value)
{
    redact(value, NULL);
}
