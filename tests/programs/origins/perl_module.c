// An extension of Perl that keeps a divisor, which a word in place of a number makes 0.
#include <EXTERN.h>
#include <perl.h>

#include <XSUB.h>

static struct {
    long columns;
} layout = {80};

XS(set_columns)
{
    dXSARGS;
    layout.columns = strtol(SvPV_nolen(ST(0)), NULL, 10); // origin
    XSRETURN(items - 1);
}

XS(rows_for)
{
    dXSARGS;
    ST(0) = sv_2mortal(newSViv(SvIV(ST(0)) / layout.columns));
    XSRETURN(items);
}

XS(boot)
{
    newXS("set_columns", set_columns, __FILE__);
    newXS("rows_for", rows_for, __FILE__);
}
