/* Cuts English text into words, and knows a few of them. */
#include "sentiment.h"

static const char *const praise[] = {"excellent", "fine", "good", "great", "love", "superb", NULL};
static const char *const blame[] = {"awful", "bad", "broken", "hate", "terrible", "useless", NULL};
static const char *const negations[] = {"hardly", "never", "no", "not", NULL};
static const char *const common[] = {
    "a",     "about", "after", "again",  "all", "and",   "are", "at",   "but",
    "for",   "has",   "have",  "i",      "in",  "is",    "it",  "just", "my",
    "new",   "of",    "on",    "really", "so",  "still", "the", "this", "to",
    "today", "very",  "was",   "what",   "why", "with",  NULL,
};

static bool listed(const char *const *list, const char *word)
{
    while (*list != NULL && strcmp(*list, word) != 0)
        list++;
    return *list != NULL;
}

static bool is_letter(char c)
{
    return (c | ' ') >= 'a' && (c | ' ') <= 'z';
}

bool word_next(const char **text, char word[WORD_SIZE])
{
    const char *at = *text;
    size_t length = 0;

    while (*at != '\0' && !is_letter(*at))
        at++;
    for (; is_letter(*at); at++)
        if (length + 1 < WORD_SIZE)
            word[length++] = (char)(*at | ' ');
    word[length] = '\0';
    *text = at;
    return length > 0;
}

int word_sentiment(const char *word)
{
    return (int)listed(praise, word) - (int)listed(blame, word);
}

bool word_negates(const char *word)
{
    return listed(negations, word);
}

bool word_is_topic(const char *word)
{
    return word_sentiment(word) == 0 && !word_negates(word) && !listed(common, word);
}
