package schema

// languages is the schema's "language" section: what Pulumi's code generators need to know to
// write each SDK.
func languages() map[string]any {
	const summary = "Replace Amazon EKS node groups, managed or not, without an outage."

	return map[string]any{
		"nodejs": map[string]any{
			"packageName":          "@eksroll/pulumi-eksroll",
			"packageDescription":   summary,
			"readme":               summary,
			"respectSchemaVersion": true,
		},
		"python": map[string]any{
			"packageName":          "pulumi_eksroll",
			"readme":               summary,
			"pyproject":            map[string]any{"enabled": true},
			"inputTypes":           "classes-and-dicts",
			"respectSchemaVersion": true,
		},
		"go": map[string]any{
			"modulePath":                     "github.com/eksroll/pulumi-eksroll/sdk/go",
			"importBasePath":                 "github.com/eksroll/pulumi-eksroll/sdk/go/eksroll",
			"generateResourceContainerTypes": true,
			"respectSchemaVersion":           true,
		},
	}
}
