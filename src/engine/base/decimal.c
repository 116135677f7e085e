#include "engine/base/decimal.h"

enum {
    LIMB_BASE = 1000000000,
    LIMB_DIGITS = 9,
    MAX_LIMBS = 1300, // 2^113 * 5^16494, the smallest binary128 values, has 11,563 digits
};

// 0.digits * 10^point
struct decimal {
    char digits[MAX_LIMBS * LIMB_DIGITS];
    int count, point;
};

bool binary_float_decode(struct bytes bytes, bool x87, struct binary_float *out)
{
    static const struct {
        unsigned size, fraction_bits, exponent_bits, digits;
    } formats[] = {
        {2, 10, 5, 5}, {4, 23, 8, 9}, {8, 52, 11, 17}, {10, 64, 15, 21}, {16, 112, 15, 36},
    };
    *out = (struct binary_float){0};
    size_t size = x87 && bytes.size >= 10 ? 10 : bytes.size, which = 0;
    while (which < COUNT(formats) && formats[which].size != size)
        which++;
    if (which == COUNT(formats))
        return false;

    unsigned __int128 bits = 0;
    memcpy(&bits, bytes.data, size);
    unsigned fraction_bits = formats[which].fraction_bits;
    unsigned all_ones = (1U << formats[which].exponent_bits) - 1;
    unsigned exponent = (unsigned)(bits >> fraction_bits) & all_ones;
    unsigned point = size == 10 ? fraction_bits - 1 : fraction_bits; // x87 stores the leading 1
    unsigned __int128 one = (unsigned __int128)1 << point, fraction = bits & (one - 1);
    *out = (struct binary_float){
        .mantissa = exponent && exponent != all_ones ? one | fraction : fraction,
        .exponent = (int)(exponent ? exponent : 1) - (int)(all_ones / 2) - (int)point,
        .round_trip_digits = formats[which].digits,
        .negative = (bits >> (size * 8 - 1)) & 1,
        .infinite = exponent == all_ones && !fraction,
        .not_a_number = exponent == all_ones && fraction,
    };
    return true;
}

// m * 2^-k is m * 5^k with the point moved k places, so integers are all that is needed.
static void expand(const struct binary_float *number, struct decimal *out)
{
    uint32_t limbs[MAX_LIMBS];
    int count = 0;
    for (unsigned __int128 rest = number->mantissa; rest; rest /= LIMB_BASE)
        limbs[count++] = (uint32_t)(rest % LIMB_BASE);
    bool fractional = number->exponent < 0;
    for (int left = fractional ? -number->exponent : number->exponent; left > 0;) {
        uint64_t factor = 1, carry = 0;
        for (int i = 0; i < 12 && left > 0; i++, left--)
            factor *= fractional ? 5 : 2;
        for (int i = 0; i < count; i++) {
            carry += limbs[i] * factor;
            limbs[i] = (uint32_t)(carry % LIMB_BASE);
            carry /= LIMB_BASE;
        }
        if (carry && count < MAX_LIMBS)
            limbs[count++] = (uint32_t)carry;
    }
    out->count = 0;
    for (int i = count; i-- > 0;)
        for (uint32_t place = LIMB_BASE / 10; place; place /= 10)
            if (out->count || limbs[i] / place)
                out->digits[out->count++] = (char)('0' + limbs[i] / place % 10);
    out->point = count ? out->count + (fractional ? number->exponent : 0) : 1;
}

static void drop_trailing(struct decimal *d, char digit)
{
    while (d->count > 0 && d->digits[d->count - 1] == digit)
        d->count--;
}

// Keeps `kept` digits, rounding half to even.
static void round_to(struct decimal *d, int kept)
{
    drop_trailing(d, '0');
    if (kept >= d->count)
        return;
    bool odd = kept > 0 && d->digits[kept - 1] & 1;
    bool up = kept >= 0 &&
              (d->digits[kept] > '5' || (d->digits[kept] == '5' && (d->count > kept + 1 || odd)));
    d->count = kept > 0 ? kept : 0;
    drop_trailing(d, up ? '9' : '0');
    if (up && d->count > 0) {
        d->digits[d->count - 1]++;
    } else if (up) {
        d->digits[d->count++] = '1';
        d->point++;
    }
}

static void write_digits(struct writer *w, const struct decimal *d, int point, int decimals)
{
    for (int i = point > 0 ? 0 : point - 1; i < point + (decimals > 0 ? decimals : 0); i++) {
        if (i == point)
            writer_puts(w, ".");
        writer_put(w, i >= 0 && i < d->count ? &d->digits[i] : "0", 1);
    }
}

// Writes the sign, and all of a value that has no digits.
static bool write_special(struct writer *w, const struct binary_float *number)
{
    writer_puts(w, number->negative ? "-" : "");
    writer_puts(w, number->infinite ? "inf" : number->not_a_number ? "nan" : "");
    return number->infinite || number->not_a_number;
}

void decimal_write_general(struct writer *w, const struct binary_float *number, unsigned digits)
{
    struct decimal d;
    if (write_special(w, number))
        return;
    int kept = digits ? (int)digits : 1;
    expand(number, &d);
    round_to(&d, kept);
    int exponent = d.point - 1;
    if (exponent >= -4 && exponent < kept) {
        write_digits(w, &d, d.point, d.count - d.point);
    } else {
        write_digits(w, &d, 1, d.count - 1);
        writer_printf(w, "e%+03d", exponent);
    }
}

void decimal_write_fixed(struct writer *w, const struct binary_float *number, unsigned decimals)
{
    struct decimal d;
    if (write_special(w, number))
        return;
    expand(number, &d);
    round_to(&d, d.point + (int)decimals);
    write_digits(w, &d, d.point, (int)decimals);
}
