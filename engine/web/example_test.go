package web_test

import (
	"log"
	"net/http"
	"os"

	"github.com/perdure-dev/perdure/engine"
	"github.com/perdure-dev/perdure/engine/web"
)

func ExampleHandler() {
	eng, err := engine.Open("perdure-data")
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	handler, err := web.Handler(eng, web.Prefix("/perdure"), web.Token(os.Getenv("PERDURE_TOKEN")))
	if err != nil {
		log.Print(err)
		return
	}
	mux := http.NewServeMux()
	mux.Handle("/perdure/", handler)
	log.Print(http.ListenAndServe("localhost:8080", mux))
}
