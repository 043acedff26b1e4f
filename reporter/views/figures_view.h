// The measured figures in JSON, CSV and tables.
#pragma once

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/render/fields.h"
#include "reporter/render/table.h"

namespace gpu_report {

// That of the column by which usage is grouped.
MessageId title_of(UsageKey key);
Fields key_fields(const UsageGroup& group, const std::vector<UsageKey>& keys);

// Figures, by their places in k_figures.
using FigureList = std::vector<size_t>;

// A row of usage shows all but the peaks, and one GPU of a job all but the totals.
const FigureList& figures_except(Figure::Kind kind);
const FigureList& peak_figures();

Fields& add_figures(Fields& fields, const FigureList& figures, const FigureValues& values);
// A table has a column for each figure that says something in any of its rows.
void add_columns_for(FigureList& columns, const FigureList& figures, const FigureValues& values);
void add_figure_titles(std::vector<Table::Column>& columns, const FigureList& figures);
void add_figure_cells(Table::Row& row, const FigureList& figures, const FigureValues& values);

// The figures of a row of usage, with how much of its time was measured.
Fields& add_measured(Fields& fields, const Usage& usage);

// The same for a table, which leaves out what is known for none of its rows.
class MeasuredColumns {
public:
    explicit MeasuredColumns(const Usage& total);
    void include(const Usage& usage);
    void add_titles(std::vector<Table::Column>& columns) const;
    void add_cells(Table::Row& row, const Usage& usage) const;

private:
    FigureList m_figures;
};

// "12% mean utilisation and 3.00 idle GPU-hours, in the 80% of it that was measured"
Message utilisation_text(const Usage& usage);
// "SM activity 12%, power 40%". Empty if none of it is known.
Message activity_text(const Usage& usage);
Message energy_text(const Usage& usage);

}  // namespace gpu_report
