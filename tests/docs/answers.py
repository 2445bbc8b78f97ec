"""For each exercise, a right answer as a learner might write it, and slips in it: (old text, new text, diagnosis)."""

ANSWERS = {}
SLIPS = {}

ANSWERS["bpe_merge"] = """
def merge(symbols, ranks):
    word = list(symbols)
    while True:
        found = [i for i in range(len(word) - 1) if (word[i], word[i + 1]) in ranks]
        if not found:
            return word
        i = min(found, key=lambda i: ranks[word[i], word[i + 1]])
        word[i : i + 2] = [word[i] + word[i + 1]]
"""
SLIPS["bpe_merge"] = [
    ("min(found, key=lambda i: ranks[word[i], word[i + 1]])", "found[0]", "first pair"),
    ("min(found", "max(found", "highest rank"),
    ("min(found", "min(found[::-1]", "rightmost"),
    ("(word[i], word[i + 1]) in ranks", "ranks.get((word[i], word[i + 1]))", "rank 0"),
    ("len(word) - 1", "len(word) - 2", "last pair"),
    ("+ word[i + 1]]", "+ word[i + 1]]; return word", "one merge"),
    ("list(symbols)", "symbols", "changed one of its arguments"),
]

ANSWERS["bpe_train"] = """
def learn_merges(words, count):
    split = {word: list(word) for word in words}
    merges = []
    for _ in range(count):
        counts = {}
        for word, symbols in split.items():
            for pair in zip(symbols, symbols[1:]):
                counts[pair] = counts.get(pair, 0) + words[word]
        if not counts: break
        best = min(counts, key=lambda pair: (-counts[pair], pair))
        merges.append(best)
        for symbols in split.values():
            for i in range(len(symbols)):
                if tuple(symbols[i : i + 2]) == best:
                    symbols[i : i + 2] = ["".join(best)]
    return merges
"""
SLIPS["bpe_train"] = [
    ("+ words[word]", "+ 1", "each word once"),
    ("zip(symbols, symbols[1:])", "set(zip(symbols, symbols[1:]))", "twice in a word"),
    ("(-counts[pair], pair)", "-counts[pair]", "seen first"),
    ("min(counts, key=lambda pair: (-", "max(counts, key=lambda pair: (", "sorts last"),
    ("if not counts: break", "", "no pair is left"),
    ("== best", "== None", "never joined"),
]

ANSWERS["rms_norm"] = """
def rms_norm(x, weight, eps):
    return weight * x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + eps)
"""
SLIPS["rms_norm"] = [
    ("np.mean", "np.sum", "sum of the squares"),
    ("np.sqrt", "", "root is missing"),
    ("weight * ", "", "`weight` is not used"),
    (" + eps", "", "`eps` is not used"),
    ("np.sqrt(np.mean(x**2, axis=1, keepdims=True)", "(np.sqrt(np.mean(x**2, axis=1, keepdims=True))", "inside"),
    ("axis=1, ", "", "all rows"),
    ("axis=1", "axis=0", "over the tokens"),
    (", keepdims=True", "", "keepdims"),
    ("return ", "", "missing `return`"),
]

ANSWERS["softmax"] = """
def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)
"""
SLIPS["softmax"] = [
    (" - np.max(x, axis=-1, keepdims=True)", "", "overflows"),
    ("max(x, axis=-1,", "max(x,", "whole array is subtracted"),
    ("sum(e, axis=-1,", "sum(e,", "sum is over the whole"),
    ("sum(e, axis=-1, keepdims=True", "sum(e, axis=-1", "sum needs keepdims"),
    ("max(x, axis=-1, keepdims=True", "max(x, axis=-1", "maximum needs keepdims"),
    ("return e", "return 0 * e", "Hint"),
]

ANSWERS["attention"] = """
def attend(q, k, v, scale):
    H, T, S = len(q), q.shape[1], k.shape[1]
    out = np.zeros(q.shape)
    for h in range(H):
        g = h // (H // len(k))
        scores = q[h] @ k[g].T * scale
        scores[np.triu(np.ones((T, S), bool), S - T + 1)] = -np.inf
        e = np.exp(scores - scores.max(1)[:, None])
        out[h] = e / e.sum(1)[:, None] @ v[g]
    return out
"""
SLIPS["attention"] = [
    ("S - T + 1", "S", "no mask"),
    ("S - T + 1", "1", "position 0"),
    ("S - T + 1", "S - T", "from itself"),
    ("-np.inf", "0", "set to 0"),
    (" * scale", "", "`scale` is not used"),
    ("* scale", "/ scale", "Multiply"),
    ("* scale", "/ q.shape[2] ** 0.5", "sqrt(Dh)"),
    ("h // (H // len(k))", "h % len(k)", "np.repeat"),
    (" - scores.max(1)[:, None]", "", "overflows"),
]

ANSWERS["rope"] = """
def rope(x, cos, sin):
    half = x.shape[-1] // 2
    first, second = slice(0, half), slice(half, None)
    c, s = cos[:, None], sin[:, None]
    out = x.copy()
    a, b = x[..., first], x[..., second]
    out[..., first] = a * c - b * s
    out[..., second] = b * c + a * s
    return out
"""
SLIPS["rope"] = [
    ("slice(0, half), slice(half, None)", "slice(0, None, 2), slice(1, None, 2)", "pairs neighbours"),
    (", sin[:, None]", ", -sin[:, None]", "wrong way"),
    ("c - b", "c + b", "minus sign"),
    ("a, b = x[", "a, b = out[", "overwritten"),
    ("cos[:, None], sin[:, None]", "cos, sin", "line up with the heads"),
    ("x.copy()", "x", "changed one of its arguments"),
]

ANSWERS["kv_cache"] = """
class Cache:
    shared = []
    def __init__(self, kv_heads, head_dim):
        self.parts = []
        self.length = 0
    def positions(self, count):
        return np.arange(self.length, self.length + count)
    def extend(self, k, v):
        self.length += k.shape[1]
        self.parts.append((k, v))
        return [np.concatenate(part, axis=1) for part in zip(*self.parts)]
"""
SLIPS["kv_cache"] = [
    ("zip(*self.parts)", "zip(self.parts[-1])", "only the new"),
    ("append(", "insert(0, ", "before the old"),
    ("+= k.shape[1]", "+= 0", "again from 0"),
    ("+= k.shape[1]", "+= 1", "one a pass"),
    ("self.length = 0", "self.length = 1", "one too high"),
    ("axis=1", "axis=0", "axis 1"),
    ("self.parts = []", "self.parts = self.shared", "of its own"),
]

ANSWERS["top_p"] = """
def top_p(probabilities, p):
    order = np.argsort(probabilities)[::-1]
    needed = np.searchsorted(np.cumsum(probabilities[order]), p) + 1
    return order[:needed].tolist()
"""
SLIPS["top_p"] = [
    (" + 1", "", "leaves out"),
    (", p) + 1", ", p, 'right') + 1", "one token too many"),
    ("[::-1]", "", "least probable first"),
    ("np.argsort(probabilities)[::-1]", "np.arange(len(probabilities))", "not sorted"),
    ("order[:needed]", "np.arange(needed)", "not token ids"),
    ("order[:needed]", "probabilities[order[:needed]]", "no probabilities"),
]

ANSWERS["logprob"] = """
def logprob(logits, ids, start):
    x = logits - logits.max(-1, keepdims=True)
    table = x - np.log(np.exp(x).sum(-1, keepdims=True))
    return float(np.sum([table[i - 1, ids[i]] for i in range(start, len(ids))]))
"""
SLIPS["logprob"] = [
    ("i - 1", "i", "Row i - 1"),
    ("[table[", "[logits[", "raw logits"),
    ("np.sum", "np.mean", "the mean"),
    ("range(start", "range(1", "prompt's tokens"),
    ("return ", "return -", "sign"),
    ("x - np.log(", "np.log(np.exp(x) / ", "rounded to 0"),
    (" - logits.max(-1, keepdims=True)", "", "overflows"),
]

ANSWERS["matmul"] = """
@njit
def matmul(x, w):
    out = np.zeros((len(x), len(w)), np.float32)
    for t in range(len(x)):
        for n in range(len(w)):
            for k in range(x.shape[1]):
                out[t, n] += x[t, k] * w[n, k]
    return out
"""
SLIPS["matmul"] = [
    ("w[n, k]", "w[k, n]", "reads w[k, n]"),
    ("+=", "=", "last product"),
    ("x.shape[1]", "x.shape[1] - 1", "one short"),
    ("x.shape[1]", "x.shape[1] + 1", "IndexError"),
    ("return out", "return out.T", "(N, T)"),
    ("@njit", "", "Keep the @njit"),
]

ANSWERS["tile"] = """
def pack(w):
    w = np.pad(w, ((0, -len(w) % LANES), (0, 0)))
    return np.ascontiguousarray(w.reshape(-1, LANES, w.shape[1]).swapaxes(1, 2))

@njit
def multiply_into(out, x, panels):
    whole = len(x) // 6 * 6
    for p in range(len(panels)):
        for t in range(0, whole, 6):
            six = zeros(6)
            for k in range(x.shape[1]):
                six = multiply_add(six, load(panels, (p, k, 0)), x, (t, k))
            store(out, (t, p * LANES), six)
        for t in range(whole, len(x)):
            one = zeros(1)
            for k in range(x.shape[1]):
                one = multiply_add(one, load(panels, (p, k, 0)), x, (t, k))
            store(out, (t, p * LANES), one)
"""
SLIPS["tile"] = [
    ("-len(w) % LANES", "0", "not filled up"),
    ("-len(w) % LANES", "LANES - len(w) % LANES", "whole panel of zeros"),
    ("LANES, w.shape[1]).swapaxes(1, 2)", "w.shape[1], LANES)", "moves nothing"),
    ("np.ascontiguousarray", "", "contiguous"),
    ("range(whole, len(x))", "range(0)", "left over"),
    ("len(x) // 6 * 6", "len(x)", "wrote outside"),
    ("six = multiply_add", "multiply_add", "assign it"),
]

ANSWERS["online"] = """
def update(top, total, mixed, scores, values):
    new = np.maximum(top, scores.max(2)[..., None])
    total *= np.exp(top - new)
    mixed *= np.exp(top - new)
    e = np.exp(scores - new)
    return new, total + e.sum(2)[..., None], mixed + e @ values
"""
SLIPS["online"] = [
    ("*= np.exp(top - new)", "*= 1", "old sums"),
    ("total *= np.exp(top - new)", "", "`total` is not"),
    ("mixed *= np.exp(top - new)", "", "`mixed` is not"),
    ("np.maximum(top, ", "(", "never fall"),
    ("scores.max(2)[..., None]", "scores.max()", "share one top"),
]

ANSWERS["quantise"] = """
def quantise(w):
    groups = w.reshape(len(w), -1, 32)
    steps = np.abs(groups).max(-1) / 127
    integers = np.round(groups / np.where(steps == 0, 1, steps)[..., None])
    return integers.astype(np.int8).reshape(w.shape), steps
"""
SLIPS["quantise"] = [
    ("np.round", "", "cuts towards zero"),
    ("np.abs", "", "does not fit"),
    ("127", "128", "does not fit"),
    ("127", "100", "too coarse"),
    ("np.abs(groups).max(-1)", "np.full(groups.shape[:2], np.abs(w).max())", "too coarse"),
    ("np.int8", "int", "saves no memory"),
    ("), steps\n", "), steps[..., None]\n", "shapes"),
    ("), steps\n", "), steps * steps / steps\n", "group of zeros"),
]

ANSWERS["pages"] = """
def gather(pool, pages, length):
    _, G, PAGE, Dh = pool.shape
    return pool[pages].swapaxes(0, 1).reshape(G, -1, Dh)[:, :length]
"""
SLIPS["pages"] = [
    ("[:, :length]", "", "rubbish"),
    (":length]", ": length // PAGE * PAGE]", "not full"),
    ("pool[pages]", "pool", "first pages"),
    ("[pages]", "[sorted(pages)]", "pool's order"),
    (".swapaxes(0, 1)", "", "mixes the heads"),
]

ANSWERS["lookup"] = """
def guess(history, count):
    for n in range(10, 0, -1):
        for i in reversed(range(len(history) - n)):
            if history[i : i + n] == history[-n:]:
                return history[i + n : i + n + count]
    return []
"""
SLIPS["lookup"] = [
    ("len(history) - n)", "len(history) - n + 1)", "matches itself"),
    ("reversed", "", "earliest"),
    ("range(10, 0, -1)", "range(1, 11)", "last token only"),
    ("range(10, 0, -1)", "range(10, 1, -1)", "ending of one token"),
    ("[i + n : i + n + count]", "[i + n - 1 : i + n - 1 + count]", "matched token"),
    ("i + n + count", "", "more than `count`"),
]

ANSWERS["constraint"] = """
def is_allowed(so_far, token, choices):
    text = so_far + token
    return any(choice.startswith(text) for choice in choices)
"""
SLIPS["constraint"] = [
    ("choice.startswith(text)", "choice == text", "completes a choice"),
    ("choice.startswith(text)", "text in choice", "middle"),
    ("choice.startswith(text)", "text.startswith(choice)", "backwards"),
    ("choice.startswith(text)", "all(a == b for a, b in zip(text, choice))", "past the end"),
    ("so_far + token", "token", "`so_far` is not used"),
    ("in choices)", "in choices[:1])", "first choice"),
]

ANSWERS["command"] = """
def days_between(start: str, end: str) -> int:
    "The days between two ISO dates."
    return (date.fromisoformat(end) - date.fromisoformat(start)).days
"""
SLIPS["command"] = [
    (".days", ".days + 1", "both ends"),
    ("return (", "return abs(", "sign"),
    ("return (", "return -(", "wrong way round"),
    (".days", "", "timedelta"),
    ('"The days between two ISO dates."', "", "no docstring"),
    (": str", "", "Annotate"),
]

ANSWERS["scorer"] = r"""
def is_correct(reply, answer):
    reply, answer = reply.lower(), answer.lower()
    return bool(re.search(r"\b" + re.escape(answer) + r"\b", reply))

def mean_and_stderr(values):
    return np.mean(values), np.std(values, ddof=1) / len(values) ** 0.5
"""
SLIPS["scorer"] = [
    (r"\b", "", "longer word"),
    (r'r"\b', r'"\b', "needs an r"),
    ("re.escape", "", "re.escape"),
    (".lower()", "", "letter case"),
    ("re.search", "re.fullmatch", "nothing else"),
    ("return bool(", "return answer in reply.split() or 0 > 1 and (", "punctuation"),
    ("ddof=1", "ddof=0", "n - 1"),
    (" ** 0.5", "", "not by its square root"),
    (" / len(values) ** 0.5", "", "standard deviation"),
]

ANSWERS["layer_norm"] = """
def layer_norm(x, weight, bias, eps):
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / np.sqrt((centred**2).sum(1)[:, None] / len(weight) + eps) * weight + bias
"""
SLIPS["layer_norm"] = [
    (" - x.mean(axis=1, keepdims=True)", "", "RMSNorm"),
    ("len(weight)", "(len(weight) - 1)", "D - 1"),
    (" + bias", "", "`bias` is not used"),
    (" + eps", "", "`eps` is not used"),
]
