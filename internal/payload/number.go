package payload

import (
	"encoding/json"
	"strconv"
	"strings"
)

// maxExactDigits is the number of decimal digits that always round-trip through
// a float64 in its normal range.
const maxExactDigits = 15

// decodeNumber returns a float64 if encoding it gives a number with the same
// value as literal, and a json.Number otherwise.
func decodeNumber(literal string) any {
	value, err := strconv.ParseFloat(literal, 64)
	if err != nil {
		return json.Number(literal)
	}
	if len(literal) <= maxExactDigits && !strings.ContainsAny(literal, "eE") {
		return value
	}
	var buffer [32]byte
	if string(strconv.AppendFloat(buffer[:0], value, 'g', -1, 64)) == literal ||
		areNumbersEqual(literal, strconv.FormatFloat(value, 'e', -1, 64)) {
		return value
	}
	return json.Number(literal)
}

func areNumbersEqual(left, right string) bool {
	return left == right || parseDecimal(left) == parseDecimal(right)
}

// decimal is the number digits × 10^exponent in a form that is unique for each
// value. The zero decimal is the number 0.
type decimal struct {
	negative bool
	digits   string // without leading or trailing zeros
	exponent int64
	// hugeExponent is the exponent of the literal if it overflows. It is an
	// addend of exponent, so only numbers with that spelling compare as equal.
	hugeExponent string
}

// parseDecimal parses a valid JSON number in linear time, for any exponent.
func parseDecimal(literal string) decimal {
	mantissa, negative := strings.CutPrefix(literal, "-")
	result := decimal{negative: negative}
	if index := strings.IndexAny(mantissa, "eE"); index >= 0 {
		exponentText := mantissa[index+1:]
		mantissa = mantissa[:index]
		// 62 bits leave room for the additions below.
		if exponent, err := strconv.ParseInt(exponentText, 10, 62); err == nil {
			result.exponent = exponent
		} else {
			result.hugeExponent = exponentText
		}
	}
	integer, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(integer+fraction, "0")
	result.digits = strings.TrimRight(digits, "0")
	if result.digits == "" {
		return decimal{}
	}
	result.exponent += int64(len(digits) - len(result.digits) - len(fraction))
	return result
}
