#include "core/table/shorten.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "core/table/width.h"

enum {
    HEAD_SHARE = 3,      // A third of the room goes to the start of the name.
    CELLS_PER_CLUE = 9,  // Fewer would leave fragments that nobody can read.
    MAX_CLUE_REACH = 16, // Letters kept on each side of a difference.
    MAX_CLUES = 8,
};

// A distinct name.
typedef struct {
    const char *full;
    char *plain;   // Without C++ clutter.
    size_t shared; // Bytes in common with the entry before, in sorted order.
    char *result;
} entry;

static void drop_parameters(GString *name)
{
    if (!g_str_has_suffix(name->str, ")"))
        return;
    int depth = 0;
    for (size_t i = name->len - 1; i > 0; i--) {
        depth += (name->str[i] == ')') - (name->str[i] == '(');
        if (depth == 0) {
            g_string_truncate(name, i);
            return;
        }
    }
}

static bool is_identifier(char letter)
{
    return g_ascii_isalnum(letter) || letter == '_';
}

// A space before the bracket makes it a remark, as in "forward (model.py:10)".
static bool has_parameters(const char *name)
{
    const char *bracket = strchr(name, '(');
    return bracket && bracket > name && bracket[-1] != ' ' && g_str_has_suffix(name, ")");
}

// Of what says nothing about a kernel, at the start of `text`.
static size_t noise_length(const char *text)
{
    static const char *const noise[] = {
        "(anonymous namespace)::", "<unnamed>::",    "(int)", "(bool)",
        "(unsigned int)",          "(unsigned long)"};
    for (size_t i = 0; i < G_N_ELEMENTS(noise); i++) {
        if (strncmp(text, noise[i], strlen(noise[i])) == 0)
            return strlen(noise[i]);
    }
    return 0;
}

static char *without_clutter(const char *name)
{
    static const char nothing[] = "void ";
    bool returns_nothing = g_str_has_prefix(name, nothing);
    if (!returns_nothing && !has_parameters(name))
        return g_strdup(name);
    GString *plain = g_string_new(NULL);
    for (const char *at = name + (returns_nothing ? strlen(nothing) : 0); *at; at++) {
        size_t noise = noise_length(at);
        if (noise && at[noise]) {
            at += noise - 1;
        } else if (at[0] == ':' && at[1] == ':' && plain->len &&
                   is_identifier(plain->str[plain->len - 1])) {
            while (plain->len && is_identifier(plain->str[plain->len - 1]))
                g_string_truncate(plain, plain->len - 1);
            at++;
        } else if (*at != ' ' || (at > name && at[-1] != ',' && at[1] != '>')) {
            g_string_append_c(plain, *at);
        }
    }
    drop_parameters(plain);
    return g_string_free(plain, FALSE);
}

static int by_plain_name(const void *a, const void *b)
{
    return strcmp((*(entry *const *)a)->plain, (*(entry *const *)b)->plain);
}

static void sort_entries(GPtrArray *entries)
{
    g_ptr_array_sort(entries, by_plain_name);
    for (guint i = 0; i < entries->len; i++) {
        entry *current = entries->pdata[i];
        const char *before = i ? ((entry *)entries->pdata[i - 1])->plain : "";
        current->shared = 0;
        while (before[current->shared] &&
               before[current->shared] == current->plain[current->shared])
            current->shared++;
    }
}

// Where names differ only in their clutter, it has to stay.
static void restore_twins(GPtrArray *entries)
{
    entry **sorted = (entry **)entries->pdata;
    for (guint first = 0, end = 1; first < entries->len; first = end++) {
        while (end < entries->len && g_str_equal(sorted[first]->plain, sorted[end]->plain))
            end++;
        for (guint i = first; end - first > 1 && i < end; i++) {
            g_free(sorted[i]->plain);
            sorted[i]->plain = g_strdup(sorted[i]->full);
        }
    }
}

// The letters chosen so far. Each run of others costs one cell, for its "…".
typedef struct {
    gunichar *letters;
    bool *kept;
    glong length;
    int room;
} choice;

static bool keep(choice *self, glong at)
{
    if (self->kept[at])
        return true;
    bool cut_before = at > 0 && !self->kept[at - 1];
    bool cut_after = at + 1 < self->length && !self->kept[at + 1];
    int cost = sonde_letter_width(self->letters[at]) + cut_before + cut_after - 1;
    if (cost > self->room)
        return false;
    self->room -= cost;
    self->kept[at] = true;
    return true;
}

static void keep_start(choice *self, int room_to_leave)
{
    for (glong at = 0; at < self->length && self->room > room_to_leave && keep(self, at);)
        at++;
}

// Widens each clue to its word, all at the same pace.
static void keep_clues(choice *self, const glong *clues, int count)
{
    glong left[MAX_CLUES], right[MAX_CLUES];
    for (int i = 0; i < count; i++) {
        left[i] = right[i] = clues[i];
        keep(self, clues[i]);
    }
    for (int reach = 0; reach < MAX_CLUE_REACH; reach++) {
        for (int i = 0; i < count; i++) {
            if (left[i] > 0 && g_unichar_isalnum(self->letters[left[i] - 1]))
                left[i] -= keep(self, left[i] - 1);
            glong next = right[i] + 1;
            if (next < self->length &&
                (g_unichar_isalnum(self->letters[next]) || self->letters[next] == '_'))
                right[i] += keep(self, next);
        }
    }
}

static int ascending(const void *a, const void *b)
{
    glong first = *(const glong *)a, second = *(const glong *)b;
    return (first > second) - (first < second);
}

// The byte offsets, from `from` on, at which other names part from this one. Ascending.
static GArray *partings(const GPtrArray *entries, guint index, size_t from)
{
    GArray *offsets = g_array_new(FALSE, FALSE, sizeof(glong));
    entry **sorted = (entry **)entries->pdata;
    for (int step = -1; step <= 1; step += 2) {
        glong shared = G_MAXLONG;
        for (guint i = index + (step > 0); i > 0 && i < entries->len; i += step) {
            if (sorted[i]->shared < from)
                break;
            if ((glong)sorted[i]->shared < shared) {
                shared = (glong)sorted[i]->shared;
                g_array_append_val(offsets, shared);
            }
        }
    }
    g_array_sort(offsets, ascending);
    return offsets;
}

static glong letter_at(const char *text, glong offset, glong length)
{
    while (offset > 0 && (text[offset] & 0xc0) == 0x80)
        offset--;
    return MIN(g_utf8_pointer_to_offset(text, text + offset), length - 1);
}

static char *cut(const GPtrArray *entries, guint index, int width)
{
    const char *text = ((entry *)entries->pdata[index])->plain;
    choice self = {.room = width - 1};
    g_autofree gunichar *letters = self.letters = g_utf8_to_ucs4_fast(text, -1, &self.length);
    g_autofree bool *kept = self.kept = g_new0(bool, self.length);
    keep_start(&self, width - width / HEAD_SHARE);

    // The last parting tells the name from its closest relative; the early ones say most.
    g_autoptr(GArray) offsets = partings(entries, index, MAX(width / HEAD_SHARE - 1, 1));
    glong clues[MAX_CLUES];
    int count = 0, most = CLAMP(self.room / CELLS_PER_CLUE, 1, MAX_CLUES);
    for (guint i = 0; i < offsets->len && count < most; i++) {
        glong offset = g_array_index(offsets, glong, i ? i - 1 : offsets->len - 1);
        glong clue = letter_at(text, offset, self.length);
        if (count == 0 || (clue != clues[count - 1] && clue != clues[0]))
            clues[count++] = clue;
    }
    keep_clues(&self, clues, count);
    keep_start(&self, -1);

    GString *result = g_string_new(NULL);
    for (glong at = 0; at < self.length; at++) {
        if (kept[at])
            g_string_append_unichar(result, letters[at]);
        else if (at == 0 || kept[at - 1])
            g_string_append(result, "…");
    }
    return g_string_free(result, FALSE);
}

static void free_entry(gpointer data)
{
    entry *self = data;
    g_free((char *)self->full);
    g_free(self->plain);
    g_free(self->result);
    g_free(self);
}

void sonde_shorten_names(char **names, size_t count, int width)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(free_entry);
    for (size_t i = 0; i < count; i++) {
        if (g_hash_table_contains(by_name, names[i]))
            continue;
        entry *added = g_new0(entry, 1);
        added->full = g_strdup(names[i]);
        added->plain =
            sonde_text_width(names[i]) > width ? without_clutter(names[i]) : g_strdup(names[i]);
        g_hash_table_insert(by_name, (char *)added->full, added);
        g_ptr_array_add(entries, added);
    }
    sort_entries(entries);
    restore_twins(entries);
    sort_entries(entries);
    for (guint i = 0; i < entries->len; i++) {
        entry *current = entries->pdata[i];
        current->result = sonde_text_width(current->plain) > width ? cut(entries, i, width)
                                                                   : g_strdup(current->plain);
    }
    for (size_t i = 0; i < count; i++) {
        const entry *found = g_hash_table_lookup(by_name, names[i]);
        g_free(names[i]);
        names[i] = g_strdup(found->result);
    }
}
