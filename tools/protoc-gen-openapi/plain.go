package main

import (
	"slices"

	"google.golang.org/protobuf/compiler/protogen"
)

// This file describes the routes that the router serves by hand.

const bytesType = "application/octet-stream"

func rawBytes() media { return media{&schema{Type: "string", Format: "binary"}} }

func optionalText(name string, in place, description string) parameter {
	return parameter{Name: name, In: in, Description: description, Schema: &schema{Type: "string"}}
}

func (g *generator) describeStream(op *operation, method *protogen.Method) {
	output := nameOf(method.Output.Desc)
	g.Components.Schemas[method.GoName+"Line"] = &schema{
		Type: "object", Description: "One line of the stream. An error is the last.",
		Properties: map[string]*schema{"result": reference(output), "error": reference("Error")},
	}
	events := "Server-sent events. The data of a message is a " + output + ", and its id the cursor. " +
		"The last event is named end, or failure with an Error as its data."
	op.Responses["200"] = body{Description: "A stream, in the form that Accept asks for.", Content: map[string]media{
		"application/x-ndjson": {reference(method.GoName + "Line")},
		"text/event-stream":    {&schema{Type: "string", Description: events}},
	}}
	op.Responses["204"] = body{Description: "For server-sent events: the run had ended at the cursor."}
	op.Parameters = append(op.Parameters,
		optionalText("Last-Event-ID", inHeader, "For server-sent events. It takes the place of cursor."),
		optionalText("access_token", inQuery, "A short-lived key for one user, in place of Authorization."))
}

func (g *generator) addFileRoutes(methods map[string]*protogen.Method) {
	const folder = "/v1/agents/{agent}/files"
	agent := pathParameter("agent", "The agent's id.")
	path := pathParameter("path", "From the top of the folder. A / in it may be written as %2F.")
	add := func(verb, route string, method *protogen.Method, inPath []parameter, inQuery ...string) *operation {
		op := g.add(verb, route, method)
		op.Parameters = inPath
		for _, field := range method.Input.Fields {
			if name := field.Desc.JSONName(); name == "user" || name == "project" || slices.Contains(inQuery, name) {
				op.Parameters = append(op.Parameters, g.queryParameter(field))
			}
		}
		return op
	}
	listing := []string{"recursive", "pageSize", "pageToken"}
	add("get", folder, methods["ListFiles"], []parameter{agent}, listing...).Description = "Lists the top of a folder."

	get := add("get", folder+"/{path}", methods["ListFiles"], []parameter{agent, path}, listing...)
	get.ID = "GetFile"
	get.Description = "Gives a file's bytes, or a page of a directory."
	get.Parameters = append(get.Parameters,
		optionalText("Range", inHeader, ""), optionalText("If-None-Match", inHeader, "An earlier answer's ETag."))
	get.Responses["200"].Content[bytesType] = rawBytes()
	get.Responses["206"] = body{Description: "The range.", Content: map[string]media{bytesType: rawBytes()}}
	get.Responses["304"] = body{Description: "The file has not changed."}
	get.Responses["416"] = body{Description: "The file has no such range."}

	put := add("put", folder+"/{path}", methods["PutFile"], []parameter{agent, path}, "mode", "target")
	put.Description += " A path that ends in / makes a directory, and a target makes a link."
	put.Body = &body{Content: map[string]media{bytesType: rawBytes()}}

	add("delete", folder+"/{path}", methods["RemoveFile"], []parameter{agent, path}, "recursive")
}
