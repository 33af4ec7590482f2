// The project's only C++, because Debian has no TOML library for C.
#include <algorithm>
#include <sstream>
#include <string>

#include <toml++/toml.h>

#include "lib/config/syntax/toml_walk.h"

namespace
{

// toml++ limits the nesting of brackets, but recurses once for each dot of a key.
constexpr std::ptrdiff_t MAX_DOTS = 4096;

bool walk(const toml::node &node, const char *key, const TomlSink &sink, void *parent);

bool walk_table(const toml::table &table, const TomlSink &sink, void *parent)
{
    for (const auto &[key, value] : table) {
        if (key.str().find('\0') != std::string_view::npos)
            return sink.fail(sink.data, key.source().begin.line, "a key must be plain text");
        if (!walk(value, std::string(key.str()).c_str(), sink, parent))
            return false;
    }
    return true;
}

bool walk(const toml::node &node, const char *key, const TomlSink &sink, void *parent)
{
    TomlValue value = {TOML_VALUE_OTHER, key, node.source().begin.line, nullptr, 0};
    std::ostringstream printed;
    if (node.is_table()) {
        value.kind = TOML_VALUE_TABLE;
    } else if (node.is_array()) {
        value.kind = TOML_VALUE_ARRAY;
    } else if (node.is_string()) {
        value.kind = TOML_VALUE_STRING;
        printed << node.as_string()->get();
    } else if (node.is_integer()) {
        printed << node.as_integer()->get();
    } else {
        printed << toml::node_view<const toml::node>(node);
    }
    const std::string text = printed.str();
    value.text = text.data();
    value.size = text.size();

    void *added = sink.add(sink.data, parent, &value);
    if (!added)
        return false;
    if (const toml::array *array = node.as_array())
        return std::all_of(array->begin(), array->end(), [&](const toml::node &item) {
            return walk(item, nullptr, sink, added);
        });
    return !node.is_table() || walk_table(*node.as_table(), sink, added);
}

// toml++ quotes what it read, which may be part of a password. What it expected is safe to show.
std::string without_excerpt(std::string_view description)
{
    description = description.substr(0, description.find(", saw "));
    if (description.find(": expected ") == std::string_view::npos &&
        description.find(": cannot redefine ") == std::string_view::npos)
        description = description.substr(0, description.find_first_of("'\""));
    return std::string(description.substr(0, description.find_last_not_of(": ") + 1));
}

} // namespace

bool toml_walk(const char *text, size_t size, const TomlSink *sink)
{
    if (std::count(text, text + size, '.') > MAX_DOTS)
        return sink->fail(sink->data, 1, "the file has more than the limit of 4096 dots");
    try {
        return walk(toml::parse(std::string_view(text, size)), nullptr, *sink, nullptr);
    } catch (const toml::parse_error &problem) {
        const std::string cause = "invalid TOML: " + without_excerpt(problem.description());
        return sink->fail(sink->data, problem.source().begin.line, cause.c_str());
    }
}
