// Plots as inline SVG. Their colours come from the page's style sheet.
#include "tool/format/document/html.h"

#include <math.h>

static const double plot_width = 720, plot_left = 72, row_height = 46, axis_height = 44;

static void begin_plot(struct document *d, double height, const char *description)
{
    html_printf(d->out,
                "<svg class=\"plot\" viewBox=\"0 0 %.1f %.1f\" role=\"img\" aria-label=\"%s\">\n",
                plot_width, height, description);
}

static void draw_line(struct document *d, const char *kind, double x1, double y1, double x2,
                      double y2)
{
    html_printf(d->out, "<line class=\"%s\" x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>\n",
                kind, x1, y1, x2, y2);
}

static void draw_text(struct document *d, const char *kind, double x, double y, const char *text)
{
    html_printf(d->out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">%s</text>\n", kind, x, y, text);
}

// 1, 2 or 5 times a power of ten, of which about five span `range`.
static double round_step(double range)
{
    double power = pow(10, floor(log10(range / 5))), times = range / 5 / power;
    return power * (times > 5.01 ? 10 : times > 2.01 ? 5 : times > 1.01 ? 2 : 1);
}

struct axis {
    double end, step, right; // `right` is where `end` is drawn
};

static struct axis axis_up_to(double most, double least_step, double right)
{
    double step = fmax(round_step(fmax(most, least_step)), least_step);
    return (struct axis){
        .end = fmax(ceil(most / step - 1e-9), 1) * step, .step = step, .right = right};
}

static double x_of(struct axis axis, double value)
{
    return plot_left + (axis.right - plot_left) * fmin(fmax(value / axis.end, 0), 1);
}

static void draw_axis(struct document *d, struct axis axis, double bottom, bool is_rate,
                      const char *title)
{
    for (long i = 0; i <= lround(axis.end / axis.step); i++) {
        double value = (double)i * axis.step, x = x_of(axis, value);
        draw_line(d, "grid", x, 8, x, bottom);
        draw_text(d, "middle", x, bottom + 17,
                  is_rate ? document_printf(d, "%g%%", value * 100)
                          : document_printf(d, "%'lu", (uint64_t)fmin(value, 1e19)));
    }
    draw_text(d, "middle", (plot_left + axis.right) / 2, bottom + 37, title);
}

void html_plot_rates(struct document *d, const struct rate_bar *bars, size_t count)
{
    double most = 0, bottom = 8 + row_height * (double)count;
    for (size_t i = 0; i < count; i++)
        most = fmin(fmax(most, bars[i].high), 1);
    struct axis axis = axis_up_to(most, 1e-6, plot_width - 170);
    begin_plot(d, bottom + axis_height, "Crash rates with their 95% intervals");
    draw_axis(d, axis, bottom, true, "tries that crashed, with the 95% interval");
    for (size_t i = 0; i < count; i++) {
        double y = 8 + row_height * ((double)i + 0.5);
        draw_text(d, "end strong", plot_left - 16, y + 5, bars[i].label);
        draw_line(d, "interval", x_of(axis, bars[i].low), y, x_of(axis, bars[i].high), y);
        if (!isnan(bars[i].rate))
            html_printf(d->out, "<circle class=\"rate\" cx=\"%.1f\" cy=\"%.1f\" r=\"6\"/>\n",
                        x_of(axis, bars[i].rate), y);
        draw_text(d, "strong", axis.right + 16, y + 5, bars[i].text);
    }
    writer_puts(d->out, "</svg>\n");
}

static double decades_of(uint64_t bytes)
{
    return log10((double)max_u64(bytes, 1));
}

// Sizes fall by orders of magnitude, so their scale is logarithmic.
void html_plot_sizes(struct document *d, const struct size_point *points, size_t count)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    const double bottom = 250;
    double runs = 0, low = INFINITY, high = 0;
    for (size_t i = 0; i < count; i++) {
        runs = fmax(runs, (double)points[i].runs);
        low = fmin(low, floor(decades_of(points[i].bytes)));
        high = fmax(high, floor(decades_of(points[i].bytes)) + 1);
    }
    double scale = (bottom - 8) / (high - low), y = 0;
    struct axis axis = axis_up_to(runs, 1, plot_width - 30);
    begin_plot(d, bottom + axis_height, "Size of the best result against runs");
    draw_axis(d, axis, bottom, false, "runs");
    for (int decade = (int)low; decade <= (int)high; decade++) {
        y = bottom - (decade - low) * scale;
        draw_line(d, "grid", plot_left, y, axis.right, y);
        draw_text(d, "end", plot_left - 10, y + 4,
                  document_printf(d, "%g %s", pow(10, decade % 3), units[decade / 3]));
    }
    writer_puts(d->out, "<path class=\"size\" d=\"");
    for (size_t i = 0; i < count; i++) {
        y = bottom - (decades_of(points[i].bytes) - low) * scale;
        html_printf(d->out, "%s%.1f%s%.1f", i ? "H" : "M", x_of(axis, (double)points[i].runs),
                    i ? "V" : " ", y);
    }
    html_printf(d->out, "\"/>\n<circle class=\"rate\" cx=\"%.1f\" cy=\"%.1f\" r=\"5\"/>\n</svg>\n",
                x_of(axis, (double)points[count - 1].runs), y);
}

static bool lane_waits_at(const struct lanes *lanes, size_t lane, const struct lane_step *now)
{
    bool waits = false;
    for (const struct lane_step *step = lanes->steps.items; step <= now; step++)
        waits = step->lane == lane ? step->mark == LANE_WAITS : waits;
    return waits;
}

// A table, so that long names wrap and can be searched. Time runs downward.
void html_lanes(struct document *d, const struct lanes *lanes)
{
    static const char *const marks[] = {"acts", "waits", "goes-on", "fails"};
    writer_puts(d->out, "<table class=\"lanes\">\n<tr><th class=\"number\">time</th>");
    vector_for_each (title, &lanes->titles) {
        writer_puts(d->out, "<th>");
        html_prose(d, visible_text(d->arena, *title));
        writer_puts(d->out, "</th>");
    }
    vector_for_each (step, &lanes->steps) {
        html_printf(d->out, "</tr>\n<tr><td class=\"number\">%s</td>",
                    lane_time_text(d->arena, lanes, step));
        for (size_t lane = 0; lane < lanes->titles.count; lane++) {
            html_printf(d->out, "<td class=\"lane%s\">",
                        lane_waits_at(lanes, lane, step) ? " held" : "");
            if (lane == step->lane) {
                html_printf(d->out, "<div class=\"%s\">", marks[step->mark]);
                html_prose(d, visible_text(d->arena, step->text));
                writer_puts(d->out, "</div>");
            }
            writer_puts(d->out, "</td>");
        }
    }
    writer_puts(d->out, "</tr>\n</table>\n");
}
