package main

import (
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func reference(name string) *schema { return &schema{Ref: "#/components/schemas/" + name} }

func nameOf(desc protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(desc.FullName()), apiPackage+".")
}

func errorSchema() *schema {
	detail := &schema{Type: "object", Properties: map[string]*schema{
		"@type":  {Type: "string"},
		"domain": {Type: "string"},
		"reason": {Type: "string", Description: "A stable code, such as NOT_FOUND or BUDGET."},
	}}
	return &schema{Type: "object", Required: []string{"code", "message", "details"}, Properties: map[string]*schema{
		"code":    {Type: "integer", Format: "int32", Description: "The gRPC status."},
		"message": {Type: "string"},
		"details": {Type: "array", Items: detail},
	}}
}

func (g *generator) fieldSchema(field *protogen.Field) *schema {
	switch {
	case field.Desc.IsMap():
		return &schema{Type: "object", Others: g.valueSchema(field.Message.Fields[1])}
	case field.Desc.IsList():
		return &schema{Type: "array", Items: g.valueSchema(field)}
	default:
		return g.valueSchema(field)
	}
}

func (g *generator) valueSchema(field *protogen.Field) *schema {
	switch field.Desc.Kind() {
	case protoreflect.BoolKind:
		return &schema{Type: "boolean"}
	case protoreflect.StringKind:
		return &schema{Type: "string"}
	case protoreflect.BytesKind:
		return &schema{Type: "string", Format: "byte"}
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return &schema{Type: "integer", Format: "int32"}
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return &schema{Type: "integer", Format: "int64"}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return &schema{Type: "number", Format: "double"}
	case protoreflect.EnumKind:
		return g.enumSchema(field.Enum)
	case protoreflect.MessageKind:
		return g.messageSchema(field.Message)
	default: // a 64-bit number
		return &schema{Type: "string", Pattern: `^-?[0-9]+$`}
	}
}

func (g *generator) enumSchema(enum *protogen.Enum) *schema {
	described := &schema{Type: "string", Description: textOf(enum.Comments)}
	for _, value := range enum.Values {
		name := string(value.Desc.Name())
		described.Enum = append(described.Enum, name)
		if text := textOf(value.Comments); text != "" {
			described.Description += "\n- " + name + ": " + text
		}
	}
	g.Components.Schemas[nameOf(enum.Desc)] = described
	return reference(nameOf(enum.Desc))
}

func (g *generator) messageSchema(message *protogen.Message) *schema {
	name := nameOf(message.Desc)
	switch name {
	case "google.protobuf.Timestamp":
		return &schema{Type: "string", Format: "date-time"}
	case "google.protobuf.Duration":
		return &schema{Type: "string", Pattern: `^-?[0-9]+(\.[0-9]+)?s$`}
	case "google.protobuf.Struct":
		return &schema{Type: "object", Others: &schema{}}
	case "google.protobuf.ListValue":
		return &schema{Type: "array", Items: &schema{}}
	case "google.protobuf.Value":
		return &schema{}
	}
	if g.messages[name] == nil {
		g.messages[name] = message
		described := &schema{Type: "object", Description: textOf(message.Comments), Properties: map[string]*schema{}}
		g.Components.Schemas[name] = described
		for _, field := range message.Fields {
			property := g.fieldSchema(field)
			property.Description = describeField(field)
			described.Properties[field.Desc.JSONName()] = property
		}
	}
	return reference(name)
}

func describeField(field *protogen.Field) string {
	text := textOf(field.Comments)
	if field.Oneof == nil || field.Oneof.Desc.IsSynthetic() {
		return text
	}
	var names []string
	for _, other := range field.Oneof.Fields {
		names = append(names, other.Desc.JSONName())
	}
	return strings.TrimSpace(text + " At most one of these is set: " + strings.Join(names, ", ") + ".")
}

// noteRequest marks a message, and all within it, as one that a caller writes.
func (g *generator) noteRequest(message *protogen.Message) {
	if message == nil || g.inRequests[message] {
		return
	}
	g.inRequests[message] = true
	for _, field := range message.Fields {
		g.noteRequest(field.Message)
	}
}

// requireDefaults marks the fields that every answer has. In a message that a caller may write, all stay optional.
func (g *generator) requireDefaults() {
	for name, message := range g.messages {
		described := g.Components.Schemas[name]
		for _, field := range message.Fields {
			if !g.inRequests[message] && !field.Desc.HasPresence() {
				described.Required = append(described.Required, field.Desc.JSONName())
			}
		}
	}
}
