// The native library that scan.py and Scan.cs call with no buffer.
int decode_row(const unsigned char *pixels, int row)
{
    return pixels[row];
}
