package property

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// The new version of the cart has a further field at each level, and the operation that sets them.
type (
	oldLine struct {
		SKU      string
		Quantity int
	}
	oldCart struct {
		Log    []int
		Lines  []oldLine
		Totals struct{ Count int }
	}
	newLine struct {
		SKU      string
		Quantity int
		Discount int `json:",omitempty"`
	}
	newCart struct {
		Log    []int
		Lines  []newLine
		Totals struct{ Count, Discount int }
		Coupon int
	}
)

const maxLines = 3

func (c *oldCart) add(number int) {
	c.Log, c.Totals.Count = append(c.Log, number), c.Totals.Count+1
	for index := range c.Lines {
		c.Lines[index].Quantity++
	}
	c.Lines = append(c.Lines[max(len(c.Lines)-maxLines, 0):], oldLine{SKU: fmt.Sprint("sku", number)})
}

func (c *newCart) add(number int) {
	c.Log, c.Totals.Count = append(c.Log, number), c.Totals.Count+1
	for index := range c.Lines {
		c.Lines[index].Quantity++
	}
	c.Lines = append(c.Lines[max(len(c.Lines)-maxLines, 0):], newLine{SKU: fmt.Sprint("sku", number)})
}

func (c *newCart) discount(number int) {
	c.Log, c.Coupon, c.Totals.Discount = append(c.Log, -number), number, c.Totals.Discount+number
	if len(c.Lines) > 0 {
		c.Lines[number%len(c.Lines)].Discount = number
	}
}

var (
	addToOldCart = perdure.NewOp[int, perdure.None](perdure.NewEntity[oldCart]("cart"), "add")
	newCarts     = perdure.NewEntity[newCart]("cart")
	addToNewCart = perdure.NewOp[int, perdure.None](newCarts, "add")
	discountCart = perdure.NewOp[int, perdure.None](newCarts, "discount")
)

// cartModel is the state that the acknowledged signals must lead to.
type cartModel struct {
	expected    newCart
	signalCount int
}

func (m *cartModel) sendSignal(t *testing.T, random *rand.Rand, client *perdure.Client) {
	m.signalCount++
	op, apply := addToNewCart, m.expected.add
	if random.IntN(4) == 0 {
		op, apply = discountCart, m.expected.discount
	}
	testbed.Must(t, perdure.Signal(t.Context(), client, op, newCarts.Key("cart"), m.signalCount))
	apply(m.signalCount)
}

func (m *cartModel) assertState(t *testing.T, client *perdure.Client) {
	actual, _, err := perdure.Read(t.Context(), client, newCarts.Key("cart"))
	testbed.Must(t, err)
	if !reflect.DeepEqual(actual, m.expected) {
		t.Errorf("the cart is\n%+v\nexpected\n%+v", actual, m.expected)
	}
}
