#include "dialect/values/regex.h"

#include <algorithm>
#include <map>

#include "dialect/errors.h"
#include "dialect/values/characters.h"
#include "dialect/values/regex_tree.h"

namespace lochan::dialect {

// The tree becomes a Thompson automaton, in which each part can also be run alone. One pass finds a match, in time that
// grows with the text alone. Its groups are then found by dividing it among the parts.
class Regex::Matcher {
  using Kind = RegexNode::Kind;
  using Appetite = RegexNode::Appetite;

 public:
  explicit Matcher(RegexTree tree) : tree_(std::move(tree)), whole_(compile(tree_.root)) {}

  std::optional<Span> search(std::size_t from, bool takes_any) {
    std::optional<Span> best;
    const bool wants_longest = !takes_any && tree_.root.appetite != Appetite::shortest;
    Threads threads;
    Threads earlier;
    for (std::size_t at = from; at <= text.size(); ++at) {
      advance(earlier, threads, whole_.exit, at);
      if (!best) follow({whole_.entry, at}, threads, whole_.exit, at);
      // The threads are in the order of their starts, so the first to reach a state is the leftmost.
      if (const auto done = std::ranges::find(threads.list, whole_.exit, &Thread::state); done != threads.list.end()) {
        best = {done->start, at};
        if (takes_any) break;
      }
      if (best) {
        std::erase_if(threads.list,
                      [&](const Thread& each) { return each.start + (wants_longest ? 0 : 1) > best->first; });
        if (threads.list.empty()) break;
      }
      std::swap(threads, earlier);
    }
    return best;
  }

  Match with_groups(Span span) {
    Match match(tree_.group_count + 1);
    match[0] = span;
    divide(tree_.root, span, match);
    return match;
  }

  std::u32string_view text;

 private:
  static constexpr std::size_t states_max = 100'000;

  struct State {
    const RegexNode* test = nullptr;  // A set takes a character. An anchor or a look only lets some places pass.
    std::vector<int> next;
  };
  struct Fragment {
    int entry = 0, exit = 0;
  };
  struct Thread {
    int state;
    std::size_t start;
  };
  struct Threads {
    std::vector<Thread> list;
    std::vector<bool> is_seen;
  };

  int add_state(const RegexNode* test = nullptr) {
    if (states_.size() == states_max) fail("invalid regular expression: regular expression is too complex");
    states_.push_back({test});
    return static_cast<int>(states_.size() - 1);
  }

  // Returns the exit of what it has put after the state.
  int append(int state, const RegexNode& node) {
    const Fragment fragment = compile(node);
    states_[state].next.push_back(fragment.entry);
    return fragment.exit;
  }

  Fragment compile(const RegexNode& node) {
    const bool is_test = node.kind == Kind::set || node.kind == Kind::anchor || node.kind == Kind::look;
    const Fragment own{add_state(is_test ? &node : nullptr), add_state()};
    const auto link = [&](int from, int to) { states_[from].next.push_back(to); };
    int last = own.entry;
    if (node.kind == Kind::look) compile(node.parts.front());
    if (node.kind == Kind::choice) {
      for (const RegexNode& part : node.parts) link(append(own.entry, part), own.exit);
    } else if (node.kind == Kind::repeat) {
      for (int count = 0; count < std::max(node.least + (node.most < 0 ? 1 : 0), node.most); ++count) {
        if (count >= node.least) link(last, own.exit);
        const int before = std::exchange(last, append(last, node.parts.front()));
        if (node.most < 0 && count == node.least) link(last, states_[before].next.back());
      }
    } else if (!is_test) {
      for (const RegexNode& part : node.parts) last = append(last, part);
    }
    if (node.kind != Kind::choice) link(last, own.exit);
    return fragments_[&node] = own;
  }

  bool passes(const RegexNode& test, std::size_t at) {
    if (test.kind == Kind::look) {
      const Fragment inner = fragments_.at(&test.parts.front());
      if (test.mark == '=' || test.mark == '!')
        return ends(inner, {at, text.size()}, true).empty() == (test.mark == '!');
      const auto ends_here = [&](std::size_t start) { return fits(inner, {start, at}); };
      return std::ranges::any_of(std::views::iota(0UZ, at + 1) | std::views::reverse, ends_here) == (test.mark == '<');
    }
    if (test.mark == 'A' || test.mark == '^') return at == 0 || (test.mark == '^' && text[at - 1] == '\n');
    if (test.mark == 'Z' || test.mark == '$') return at == text.size() || (test.mark == '$' && text[at] == '\n');
    const bool before = at > 0 && is_word_character(text[at - 1]);
    const bool after = at < text.size() && is_word_character(text[at]);
    return test.mark == 'm'   ? !before && after
           : test.mark == 'M' ? before && !after
                              : (before != after) == (test.mark == 'y');
  }

  // Adds the states that the thread reaches without taking a character.
  void follow(Thread thread, Threads& threads, int exit, std::size_t at) {
    const std::size_t outer = open_.size();
    for (open_.push_back(thread.state); open_.size() > outer;) {
      const int place = open_.back();
      open_.pop_back();
      if (threads.is_seen[place]) continue;
      threads.is_seen[place] = true;
      const State& state = states_[place];
      if (place == exit || (state.test != nullptr && state.test->kind == Kind::set)) {
        threads.list.push_back({place, thread.start});
      } else if (state.test == nullptr || passes(*state.test, at)) {
        open_.insert(open_.end(), state.next.begin(), state.next.end());
      }
    }
  }

  void advance(const Threads& earlier, Threads& threads, int exit, std::size_t at) {
    threads.list.clear();
    threads.is_seen.assign(states_.size(), false);
    for (const Thread& each : earlier.list) {
      const State& state = states_[each.state];
      if (each.state != exit && state.test->set.contains(text[at - 1]))
        follow({state.next.front(), each.start}, threads, exit, at);
    }
  }

  // Where the fragment can end within the span, if it begins at the span's start.
  std::vector<std::size_t> ends(Fragment fragment, Span span, bool wants_one = false) {
    std::vector<std::size_t> found;
    Threads threads;
    Threads earlier;
    for (std::size_t at = span.first; at <= span.second; ++at, std::swap(threads, earlier)) {
      advance(earlier, threads, fragment.exit, at);
      if (at == span.first) follow({fragment.entry, at}, threads, fragment.exit, at);
      if (threads.is_seen[fragment.exit]) found.push_back(at);
      if (threads.list.empty() || (wants_one && !found.empty())) break;
    }
    return found;
  }

  bool fits(Fragment fragment, Span span) { return std::ranges::contains(ends(fragment, span), span.second); }

  std::vector<std::size_t> ends_by_appetite(const RegexNode& node, Span span) {
    std::vector<std::size_t> found = ends(fragments_.at(&node), span);
    if (node.appetite != Appetite::shortest) std::ranges::reverse(found);
    return found;
  }

  // The node is known to match the whole span.
  void divide(const RegexNode& node, Span span, Match& match) {
    if (!node.has_groups) return;
    if (node.kind == Kind::group) {
      if (node.group != 0) match[node.group] = span;
      divide(node.parts.front(), span, match);
    } else if (node.kind == Kind::choice) {
      const auto is_it = [&](const RegexNode& part) { return fits(fragments_.at(&part), span); };
      divide(*std::ranges::find_if(node.parts, is_it), span, match);
    } else if (node.kind == Kind::repeat) {
      divide_repeat(node, span, match);
    } else {
      for (const RegexNode& part : node.parts) {
        const Fragment rest{fragments_.at(&part).exit, fragments_.at(&node).exit};
        const std::vector<std::size_t> choices = ends_by_appetite(part, span);
        const std::size_t end =
            *std::ranges::find_if(choices, [&](std::size_t at) { return fits(rest, {at, span.second}); });
        divide(part, {std::exchange(span.first, end), end}, match);
      }
    }
  }

  // Groups hold what the last round took.
  void divide_repeat(const RegexNode& node, Span span, Match& match) {
    const RegexNode& part = node.parts.front();
    if (node.most == 0) return;
    if (span.first == span.second) {
      if ((node.least > 0 || node.appetite != Appetite::shortest) && fits(fragments_.at(&part), span))
        divide(part, span, match);
    } else if (node.most == 1) {
      divide(part, span, match);
    } else if (node.least > 0) {
      // The rounds before the last take their share together.
      const RegexNode earlier{.kind = Kind::repeat,
                              .parts = {part},
                              .least = node.least - 1,
                              .most = std::max(node.most - 1, -1),
                              .appetite = node.appetite};
      Matcher prefix({earlier});
      prefix.text = text;
      const std::vector<std::size_t> choices = prefix.ends_by_appetite(prefix.tree_.root, span);
      const auto is_last = [&](std::size_t at) { return fits(fragments_.at(&part), {at, span.second}); };
      divide(part, {*std::ranges::find_if(choices, is_last), span.second}, match);
    } else {
      if (node.most > 0) refuse("A group within {0,n} in a regular expression");
      for (std::size_t end = span.first; end < span.second;) {
        span.first = end;
        const std::vector<std::size_t> choices = ends_by_appetite(part, span);
        end = *std::ranges::find_if(
            choices, [&](std::size_t at) { return at > span.first && fits(fragments_.at(&node), {at, span.second}); });
      }
      divide(part, span, match);
    }
  }

  RegexTree tree_;
  std::vector<State> states_;
  std::map<const RegexNode*, Fragment> fragments_;  // Of a repeated part, its last copy.
  Fragment whole_;
  std::vector<int> open_;
};

Regex::Regex(std::string_view pattern, std::string_view flags)
    : matcher_(std::make_unique<Matcher>(parse_regex(pattern, flags))) {}

Regex::~Regex() = default;

Regex& Regex::of(std::string_view pattern, std::string_view flags) {
  thread_local std::string last_pattern;
  thread_local std::string last_flags;
  thread_local std::optional<Regex> last;
  if (!last || pattern != last_pattern || flags != last_flags) last.emplace(last_pattern = pattern, last_flags = flags);
  return *last;
}

bool Regex::is_found_in(std::u32string_view text) {
  matcher_->text = text;
  return matcher_->search(0, true).has_value();
}

std::vector<Regex::Match> Regex::matches(std::u32string_view text, std::size_t start, std::size_t count_max) {
  matcher_->text = text;
  std::vector<Match> found;
  while (found.size() < count_max) {
    const auto span = matcher_->search(start, false);
    if (!span) break;
    found.push_back(matcher_->with_groups(*span));
    start = span->second + (span->first == span->second ? 1 : 0);
  }
  return found;
}

std::string regex_replace(std::string_view utf8, Regex& regex, std::string_view replacement, std::size_t start,
                          std::size_t which) {
  const std::u32string text = decoded(utf8);
  const auto part = [&](Regex::Span span) {
    return encoded(std::u32string_view(text).substr(span.first, span.second - span.first));
  };
  std::string out;
  std::size_t copied = 0;
  for (const Regex::Match& match :
       regex.matches(text, start, which == 0 ? SIZE_MAX : which) | std::views::drop(which == 0 ? 0 : which - 1)) {
    out += part({std::exchange(copied, match[0]->second), match[0]->first});
    for (std::size_t i = 0; i < replacement.size(); ++i) {
      const char mark = replacement[i] == '\\' && i + 1 < replacement.size() ? replacement[i + 1] : ' ';
      const std::size_t group = std::string_view("&123456789").find(mark);
      if (group == std::string_view::npos) out += replacement[i];
      if (group < match.size() && match[group]) out += part(*match[group]);
      if (group != std::string_view::npos || mark == '\\') ++i;
    }
    check_text_size(std::ssize(out));
  }
  return out + part({copied, text.size()});
}

// An empty match divides nothing at either end, nor right after another match.
std::vector<std::string> regex_split(std::string_view utf8, Regex& regex) {
  const std::u32string text = decoded(utf8);
  std::vector<std::string> parts;
  std::size_t start = 0;
  for (const Regex::Match& match : regex.matches(text)) {
    if (match[0]->first == text.size() || match[0]->second <= start) continue;
    parts.push_back(encoded(text.substr(start, match[0]->first - start)));
    start = match[0]->second;
  }
  parts.push_back(encoded(text.substr(start)));
  return parts;
}

}  // namespace lochan::dialect
