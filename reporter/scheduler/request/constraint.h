#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpu_report {

// Node features as sbatch's --constraint joins them: & and |, from left to right, with parentheses.
class Constraint {
public:
    // Some of the job's nodes must match the expression.
    struct Count {
        std::string expression;
        int64_t nodes = 0;
    };

    Constraint() = default;
    // Throws InputError.
    explicit Constraint(std::string text);
    // Nothing if it cannot be read.
    static std::optional<Constraint> of_job(const std::string& features);

    static bool matches(std::string_view expression, const std::vector<std::string>& features);

    // Whether a node with these could be one of the job's.
    bool allows(const std::vector<std::string>& features) const;
    // From "[a|b]": all of the job's nodes must match the same one.
    const std::vector<std::string>& choices() const { return m_choices; }
    // From "[a*2&b*1]".
    const std::vector<Count>& counts() const { return m_counts; }
    int64_t counted_nodes() const;
    // Each one that it names.
    std::vector<std::string> features() const;
    const std::string& text() const { return m_text; }

private:
    bool read();

    std::string m_text;
    std::string m_of_each_node;
    std::vector<std::string> m_choices;
    std::vector<Count> m_counts;
};

}  // namespace gpu_report
