package plugins

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var bridgedObjectType = regexp.MustCompile(`aws:index/[A-Z]\w+:\w+`)

// Schema is a package schema with the real resources, named as pulumi-aws names them.
func (a *AWS) Schema() ([]byte, error) {
	bridged, err := a.bridgeSchema()
	if err != nil {
		return nil, err
	}
	var spec struct {
		Resources map[string]object
		Types     object
	}
	if err := json.Unmarshal([]byte(bridgedObjectType.ReplaceAllStringFunc(bridged, renameObjectType)), &spec); err != nil {
		return nil, err
	}
	maps.DeleteFunc(spec.Types, func(token string, _ any) bool {
		return strings.HasPrefix(token, "aws:index/") || strings.HasSuffix(token, "Timeouts")
	})
	resources := inertSchema()
	for _, t := range awsTypes {
		resource := spec.Resources[t.bridgedToken()]
		if resource == nil {
			return nil, fmt.Errorf("the bridge's schema lacks %s", t.bridgedToken())
		}
		delete(resource, "stateInputs")
		for _, side := range []string{"inputProperties", "properties"} {
			declared, _ := resource[side].(object)
			delete(declared, t.bridgedID())
			delete(declared, "timeouts")
		}
		required, _ := resource["required"].([]any)
		resource["required"] = slices.DeleteFunc(required, func(name any) bool { return name == t.bridgedID() })
		resources[t.token] = resource
	}

	config := properties(object{"type": "string"}, "region", "profile")
	maps.Copy(config, properties(object{"type": "string", "secret": true}, "accessKey", "secretKey", "token"))
	maps.Copy(config, properties(anyType, "assumeRole", "assumeRoles", "defaultTags", "ignoreTags", "endpoints", "maxRetries",
		"sharedConfigFiles", "sharedCredentialsFiles", "skipCredentialsValidation", "skipMetadataApiCheck", "skipRegionValidation", "skipRequestingAccountId"))
	return json.Marshal(object{
		"name": "aws", "version": a.config.Version,
		"meta":      object{"moduleFormat": "(.*)(?:/[^/]*)"},
		"config":    object{"variables": config},
		"provider":  object{"inputProperties": config},
		"resources": resources,
		"types":     spec.Types,
	})
}

// renameObjectType moves a nested type to its resource's module. Of the resources whose name it
// extends, that is the one with the longest.
func renameObjectType(token string) string {
	name := token[strings.LastIndex(token, ":")+1:]
	renamed, longest := token, 0
	for _, t := range awsTypes {
		_, owner := t.bridgedNames()
		if rest, extends := strings.CutPrefix(name, owner); extends && rest != "" && len(owner) > longest {
			module, _, _ := strings.Cut(t.token, "/")
			resource := t.token[strings.LastIndex(t.token, ":")+1:]
			renamed, longest = fmt.Sprintf("%s/%s:%[2]s", module, resource+rest), len(owner)
		}
	}
	return renamed
}
